//! Runs an operation for a handler, and turns spm's errors into responses.

use axum::Json;
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

use crate::base::error::{Code, Error, Result};

/// The core is synchronous, so it runs where it cannot hold up other requests.
pub async fn blocking<T: Send + 'static>(
    operation: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(operation).await.map_err(Error::internal)?
}

pub fn status(error: &Error) -> StatusCode {
    match error.code {
        Code::SpecNotFound | Code::FeatureNotFound | Code::SkillNotFound | Code::RouteNotFound => {
            StatusCode::NOT_FOUND
        }
        Code::InvalidArgument
        | Code::LimitExceeded
        | Code::OverrideRefused
        | Code::InvalidArchive
        | Code::InvalidPersona
        | Code::InvalidSkill
        | Code::InvalidSource
        | Code::HiddenText
        | Code::SecretFound
        | Code::NotText => StatusCode::UNPROCESSABLE_ENTITY,
        Code::TokenRequired => StatusCode::UNAUTHORIZED,
        Code::ForeignRequest | Code::Forbidden => StatusCode::FORBIDDEN,
        Code::VersionExists => StatusCode::CONFLICT,
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
        Code::Locked => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let mut response = (status(&self), Json(self)).into_response();
        if response.status() == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Bearer");
            response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
        }
        if response.status() == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(60));
        }
        response
    }
}

pub async fn no_route(method: Method, uri: Uri) -> Error {
    Error::new(Code::RouteNotFound, format!("there is no route for {method} {}", uri.path()))
        .hint("check the method and the address")
}

pub async fn wrong_method(method: Method, uri: Uri) -> impl IntoResponse {
    (StatusCode::METHOD_NOT_ALLOWED, no_route(method, uri).await)
}
