//! Reads and writes objects in an S3 bucket.

use std::io::Read;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder, Response};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use url::Url;

use crate::base::env::Env;
use crate::base::error::{Error, ErrorCode, Result};
use crate::base::http::retry::RetryState;
use crate::base::{http, text};
use crate::source::archive::PACKED_BYTES;

/// How long a request's signature is valid. It allows for a clock that is somewhat behind.
const SIGNATURE_LIFE: Duration = Duration::from_mins(15);
const PROBE_TIME: Duration = Duration::from_secs(3);

/// The objects below one prefix of a bucket.
pub struct S3Bucket {
    client: Client,
    bucket: Bucket,
    credentials: Credentials,
    prefix: String,
}

impl S3Bucket {
    /// Describes `s3://BUCKET/PREFIX`, with the endpoint and keys in AWS's usual variables.
    pub fn new(address: &str, env: &Env) -> Result<Self> {
        let invalid = |cause: String| {
            Error::new(ErrorCode::InvalidArgument, cause)
                .hint("write --blobs s3://BUCKET/PREFIX, and set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and, unless it is Amazon's, AWS_ENDPOINT_URL")
        };
        let path =
            address.strip_prefix("s3://").filter(|it| !it.starts_with('/') && !it.is_empty());
        let path =
            path.ok_or_else(|| invalid("the address of the blobs is not an S3 bucket's".into()))?;
        let (name, prefix) = path.split_once('/').unwrap_or((path, ""));
        let required = |name| env.var(name).ok_or_else(|| invalid(format!("{name} is not set")));
        let (key, secret) = (required("AWS_ACCESS_KEY_ID")?, required("AWS_SECRET_ACCESS_KEY")?);
        let credentials = match env.var("AWS_SESSION_TOKEN") {
            Some(token) => Credentials::new_with_token(key, secret, token),
            None => Credentials::new(key, secret),
        };
        let region = env.var("AWS_REGION").unwrap_or("us-east-1");
        let (endpoint, style) = match env.var("AWS_ENDPOINT_URL") {
            Some(endpoint) => (endpoint.to_owned(), UrlStyle::Path),
            // Amazon's certificate does not cover a host name with more dots.
            None => (
                format!("https://s3.{region}.amazonaws.com"),
                if name.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost },
            ),
        };
        let bucket = Url::parse(&endpoint)
            .ok()
            .and_then(|url| Bucket::new(url, style, name.to_owned(), region.to_owned()).ok());
        let bucket =
            bucket.ok_or_else(|| invalid("the bucket's name or endpoint is not valid".into()))?;
        let prefix = prefix
            .split('/')
            .filter(|part| !part.is_empty())
            .flat_map(|part| [part, "/"])
            .collect();
        Ok(Self { client: http::new_client()?, bucket, credentials, prefix })
    }

    /// Stores an object, which is durable when this returns.
    pub fn put(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let url = self
            .bucket
            .put_object(Some(&self.credentials), &format!("{}{name}", self.prefix))
            .sign(SIGNATURE_LIFE);
        let stored = send_with_retries(|| self.client.put(url.clone()).body(bytes.to_vec()))?;
        stored.map(drop).ok_or_else(|| unavailable("it answered 404"))
    }

    /// Reads an object, or returns `None` if the bucket has none of this name.
    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        send_with_retries(|| self.request(name))
    }

    /// Fails unless the bucket exists and accepts the keys.
    pub fn check(&self) -> Result<()> {
        read(self.request("ready").timeout(PROBE_TIME).send()).map(drop)
    }

    fn request(&self, name: &str) -> RequestBuilder {
        self.client.get(
            self.bucket
                .get_object(Some(&self.credentials), &format!("{}{name}", self.prefix))
                .sign(SIGNATURE_LIFE),
        )
    }
}

/// Sends a request, and sends it again after one of the bucket's own faults, as S3 asks.
fn send_with_retries(request: impl Fn() -> RequestBuilder) -> Result<Option<Vec<u8>>> {
    let mut retries = RetryState::until(None);
    loop {
        let outcome = request().send();
        match retries.pause_after(&outcome) {
            Some(pause) => std::thread::sleep(pause),
            None => return read(outcome),
        }
    }
}

fn read(outcome: reqwest::Result<Response>) -> Result<Option<Vec<u8>>> {
    // The URL is left out of errors, since it holds a signature.
    let response = outcome.map_err(|cause| unavailable(cause.without_url()))?;
    let (status, mut body) = (response.status(), Vec::new());
    response
        .take(PACKED_BYTES + 1)
        .read_to_end(&mut body)
        .map_err(|cause| unavailable(cause.kind()))?;
    if status.is_success() {
        return Ok(Some(body));
    }
    let answer = String::from_utf8_lossy(&body);
    let code = answer
        .split_once("<Code>")
        .and_then(|(_, rest)| rest.split('<').next())
        .unwrap_or_default();
    if status == StatusCode::NOT_FOUND && code == "NoSuchKey" {
        return Ok(None);
    }
    Err(unavailable(format_args!("it answered {status} {}", text::shorten(code, 60))))
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::Unavailable, format!("the registry's bucket cannot be used: {cause}"))
        .hint("check --blobs, the AWS_ variables, and that the bucket exists")
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};

    use super::*;

    #[test]
    fn a_request_is_sent_again_after_a_fault_of_the_bucket() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let root = tempfile::tempdir().unwrap();
        let mut env = Env::sandbox(root.path());
        env.set_var("AWS_ENDPOINT_URL", &format!("http://{}", listener.local_addr().unwrap()));
        env.set_var("AWS_ACCESS_KEY_ID", "key");
        env.set_var("AWS_SECRET_ACCESS_KEY", "secret");
        std::thread::spawn(move || {
            for (status, stream) in
                [500, 200, 503, 200].into_iter().zip(listener.incoming().flatten())
            {
                BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
                let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n");
                (&stream).write_all(head.as_bytes()).unwrap();
            }
        });
        let bucket = S3Bucket::new("s3://skills", &env).unwrap();
        bucket.put("empty", b"").unwrap();
        assert_eq!(bucket.get("empty").unwrap(), Some(Vec::new()));
    }
}
