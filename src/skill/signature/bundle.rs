//! Reads and writes OpenSSF Model Signing bundles: a list of files' digests in a signed envelope.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::json;

use super::keys::SigningKey;
use crate::base::digest::Digest;
use crate::base::error::Result;
use crate::base::path::RelPath;
use crate::base::text;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const PREDICATE_TYPE: &str = "https://model_signing/signature/v1.0";
/// The longest certificate chain that is read.
const MOST_CERTIFICATES: usize = 8;

/// A parsed bundle. Nothing in it has been verified.
pub struct SignatureBundle {
    pub signer: BundleSigner,
    pub signature: Vec<u8>,
    payload: Vec<u8>,
}

/// How a bundle names its signer.
pub enum BundleSigner {
    /// The hex SHA-256 of the public key's PEM text.
    KeyHint(String),
    /// Certificates in DER, the signer's own first.
    Chain(Vec<Vec<u8>>),
}

/// The files that a bundle covers, and the files and folders that it leaves out.
pub struct SignedFiles {
    pub digests: BTreeMap<RelPath, Digest>,
    pub ignored: Vec<RelPath>,
}

/// A Sigstore bundle as it is stored, with only the fields that spm checks.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BundleJson {
    verification_material: Material,
    dsse_envelope: Envelope,
}

/// What a bundle says of its signer: a key's hint, or certificates.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Material {
    public_key: Option<KeyHint>,
    x509_certificate_chain: Option<CertificateChain>,
    certificate: Option<RawCertificate>,
}

/// Names the public key that made a signature.
#[derive(Deserialize)]
struct KeyHint {
    hint: String,
}

/// The signer's certificate, followed by those of its issuers.
#[derive(Deserialize)]
struct CertificateChain {
    certificates: Vec<RawCertificate>,
}

/// One certificate, as DER in base64.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawCertificate {
    raw_bytes: String,
}

/// A DSSE envelope: a [`Statement`] in base64, and the signatures over it.
#[derive(Deserialize)]
struct Envelope {
    payload: String,
    signatures: Vec<EnvelopeSignature>,
}

/// One signature of an envelope, in base64.
#[derive(Deserialize)]
struct EnvelopeSignature {
    sig: String,
}

/// The in-toto statement that is signed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    predicate_type: String,
    predicate: Predicate,
}

/// The files that a statement covers, and how they were hashed.
#[derive(Deserialize)]
struct Predicate {
    resources: Vec<Resource>,
    serialization: Serialization,
}

/// One signed file's path and digest.
#[derive(Deserialize)]
struct Resource {
    name: String,
    digest: String,
}

/// How the signer hashed the folder, and which paths it left out.
#[derive(Deserialize)]
struct Serialization {
    method: String,
    hash_type: String,
    #[serde(default)]
    ignore_paths: Vec<String>,
}

impl SignatureBundle {
    /// Parses a bundle, or says what is wrong with it.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = text::decode(bytes).map_err(|error| error.message)?;
        let BundleJson { verification_material: material, dsse_envelope: envelope } =
            serde_json::from_str(&text)
                .map_err(|cause| format!("it is no signature bundle: {cause}"))?;
        let decode =
            |text: &str| STANDARD.decode(text).map_err(|_| "it holds invalid base64".to_owned());
        let chain = material
            .x509_certificate_chain
            .into_iter()
            .flat_map(|it| it.certificates)
            .chain(material.certificate);
        let chain = chain
            .take(MOST_CERTIFICATES)
            .map(|it| decode(&it.raw_bytes))
            .collect::<Result<Vec<_>, _>>()?;
        let signer = match material.public_key {
            _ if !chain.is_empty() => BundleSigner::Chain(chain),
            Some(key) => BundleSigner::KeyHint(key.hint),
            None => return Err("it names no signer".to_owned()),
        };
        let signature = decode(&envelope.signatures.first().ok_or("it holds no signature")?.sig)?;
        Ok(Self { signer, signature, payload: decode(&envelope.payload)? })
    }

    /// The bytes that the signature is over.
    pub fn signed_bytes(&self) -> Vec<u8> {
        pre_authentication_encoding(&self.payload)
    }

    /// Reads the list of files, or says why it cannot be used.
    pub fn files(&self) -> Result<SignedFiles, String> {
        let Statement { predicate_type, predicate: Predicate { resources, serialization } } =
            serde_json::from_slice(&self.payload)
                .map_err(|cause| format!("its list of files is invalid: {cause}"))?;
        if (&*predicate_type, &*serialization.method, &*serialization.hash_type)
            != (PREDICATE_TYPE, "files", "sha256")
        {
            return Err(
                "it does not list whole files by SHA-256, which is the only form that spm reads"
                    .to_owned(),
            );
        }
        let entry = |it: &Resource| {
            RelPath::new(&it.name).zip(format!("sha256:{}", it.digest).parse().ok())
        };
        let digests = resources
            .iter()
            .map(entry)
            .collect::<Option<_>>()
            .ok_or("it lists an invalid path or digest")?;
        let ignored = serialization.ignore_paths.iter().filter_map(|path| RelPath::new(path));
        Ok(SignedFiles { digests, ignored: ignored.filter(|path| !path.is_root()).collect() })
    }
}

impl SignedFiles {
    /// Signs the list, and returns the text of the bundle. `name` is the folder's.
    pub fn sign(&self, name: &str, key: &SigningKey) -> Result<String> {
        // The reference verifier expects the order of path components: `a/x` before `a-b/x`.
        let mut files: Vec<_> = self.digests.iter().collect();
        files.sort_by(|(a, _), (b, _)| a.parts().cmp(b.parts()));
        let joined: Vec<u8> =
            files.iter().flat_map(|(_, digest)| digest.as_ref()).copied().collect();
        let resource = |(path, digest): &(&RelPath, &Digest)| json!({ "name": path, "algorithm": "sha256", "digest": digest.hex() });
        let payload = serde_json::to_vec(&json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{ "name": name, "digest": { "sha256": Digest::of(joined).hex() } }],
            "predicateType": PREDICATE_TYPE,
            "predicate": {
                "resources": files.iter().map(resource).collect::<Vec<_>>(),
                "serialization": { "method": "files", "hash_type": "sha256", "allow_symlinks": false, "ignore_paths": self.ignored },
            },
        }))?;
        let signature = key.sign(&pre_authentication_encoding(&payload))?;
        let bundle = json!({
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": { "publicKey": { "hint": key.public.hint() }, "tlogEntries": [] },
            "dsseEnvelope": {
                "payload": STANDARD.encode(payload),
                "payloadType": PAYLOAD_TYPE,
                "signatures": [{ "sig": STANDARD.encode(signature), "keyid": "" }],
            },
        });
        Ok(format!("{bundle}\n"))
    }
}

/// DSSE's encoding of a payload for signing.
fn pre_authentication_encoding(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload]
        .concat()
}
