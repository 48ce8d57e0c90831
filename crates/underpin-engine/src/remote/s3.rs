//! What S3's error codes mean for the user.

use reqwest::Method;
use underpin_base::Error;
use underpin_source::http::Answer;

/// Whether the same request may succeed in a moment, although the status does not say so.
pub(super) fn is_passing(answer: &Answer) -> bool {
    let passing = ["RequestTimeout", "OperationAborted", "ConditionalRequestConflict", "SlowDown"];
    answer.code.as_deref().is_some_and(|code| passing.contains(&code))
}

/// Without `s3:ListBucket`, S3 does not admit that an object is missing. The answer to HEAD has no code.
pub(super) fn may_be_missing(method: &Method, answer: &Answer) -> bool {
    answer.status == 403
        && (method == Method::HEAD
            || method == Method::GET && answer.code.as_deref() == Some("AccessDenied"))
}

pub(super) fn explain(method: &Method, answer: Answer) -> Error {
    let hint = match (answer.code.as_deref().unwrap_or_default(), &answer.region) {
        ("AccessDenied", _) if method == Method::PUT => "pushing needs the permission s3:PutObject".into(),
        ("AccessDenied", _) => {
            "reading needs the permission s3:GetObject, and telling what is missing needs s3:ListBucket".into()
        }
        ("NoSuchBucket", _) => "check the bucket's name and the endpoint".into(),
        ("ExpiredToken" | "InvalidToken" | "TokenRefreshRequired", _) => {
            "get new credentials, with their AWS_SESSION_TOKEN".into()
        }
        ("InvalidAccessKeyId" | "SignatureDoesNotMatch", _) => {
            "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN".into()
        }
        ("RequestTimeTooSkewed", _) => "check this machine's clock".into(),
        (
            "AuthorizationQueryParametersError"
            | "AuthorizationHeaderMalformed"
            | "PermanentRedirect"
            | "IllegalLocationConstraintException",
            region,
        ) => format!("set AWS_REGION to {}", region.as_deref().unwrap_or("the bucket's region")),
        _ => return answer.error,
    };
    answer.error.hint(hint)
}
