use super::*;

#[test]
fn errors_are_classified_by_status_and_words() {
    let cases = [
        (400, r#"{"error":{"message":"no","code":"context_length_exceeded"}}"#, Reason::Overflow),
        (400, "This model's Maximum Context Length is 4096 tokens", Reason::Overflow),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8)", Reason::Overflow),
        (500, "the request exceeds the available context size", Reason::Overflow),
        (400, "input length and `max_tokens` exceed context limit: 9 + 9 > 10", Reason::Overflow),
        (400, "messages.1.content.0: Invalid `signature` in `thinking` block", Reason::Reasoning),
        (400, "The block is bound to a different conversation", Reason::Reasoning),
        (400, r#"{"error":{"message":"no","code":"invalid_encrypted_content"}}"#, Reason::Reasoning),
        (404, "Item with id 'rs_1' not found", Reason::Reasoning),
        (400, "Corrupted thought signature.", Reason::Reasoning),
        (400, "unknown variant `image_url`, expected `text`", Reason::Media),
        (400, "`temperature` is deprecated for this model and others", Reason::Request),
        (410, "", Reason::Model),
        (413, "<html>", Reason::Overflow),
        (429, "Too many tokens: input is too long for now", Reason::RateLimit),
        (429, r#"{"error":{"type":"insufficient_quota"}}"#, Reason::Credit),
        (402, "", Reason::Credit),
        (401, "", Reason::Key),
        (400, r#"[{"error":{"message":"API key not valid."}}]"#, Reason::Key),
        (403, "", Reason::Forbidden),
        (404, r#"{"error":{"message":"model \"x\" not found, try pulling it first"}}"#, Reason::Model),
        (400, r#"{"error":{"message":"Model Not Exist"}}"#, Reason::Model),
        (400, r#"{"error":{"message":"x is not a valid model ID"}}"#, Reason::Model),
        (404, "404 page not found", Reason::Url),
        (404, "<html>model not found</html>", Reason::Url),
        (405, "", Reason::Url),
        (400, r#"{"error":{"message":"tools are not supported"}}"#, Reason::Request),
        (408, "", Reason::Server),
        (502, "<html>", Reason::Server),
        (529, "overloaded", Reason::Server),
        (308, "", Reason::Redirect),
    ];
    for (status, body, reason) in cases {
        let rejection = Rejection::of_response(status.try_into().unwrap(), &HeaderMap::new(), body);
        assert_eq!(rejection.reason, reason, "{status} {body}");
    }
}

#[test]
fn the_message_is_found_in_every_shape() {
    for body in [r#"{"error":{"message":"no"}}"#, r#"[{"error":"no"}]"#, r#"{"detail":"no"}"#, "no"] {
        assert_eq!(Rejection::of_event(body).message, "no");
    }
    let relayed = r#"{"error":{"message":"Provider failed","metadata":{"raw":"no"}}}"#;
    assert_eq!(Rejection::of_event(relayed).message, "Provider failed: no");
}

#[test]
fn retry_after_is_read_in_all_its_forms() {
    let (noon, later) = ("Fri, 01 Jan 2027 12:00:00 GMT", "Fri, 01 Jan 2027 12:00:30 GMT");
    let millis = |headers: &[(&str, &str)]| {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        retry_after(&headers.collect(), httpdate::parse_http_date(noon).unwrap()).map(|wait| wait.as_millis())
    };
    assert_eq!(millis(&[("retry-after", "2")]), Some(2000));
    assert_eq!(millis(&[("retry-after", "0.5")]), Some(500));
    assert_eq!(millis(&[("retry-after", "2"), ("retry-after-ms", "250")]), Some(250));
    assert_eq!(millis(&[("retry-after", later)]), Some(30_000));
    assert_eq!(millis(&[("retry-after", noon), ("date", later)]), Some(0));
    assert_eq!(millis(&[("retry-after", "999999999999")]), Some(MAX_RETRY_AFTER.as_millis()));
    for nonsense in ["-1", "NaN", "inf", "soon", ""] {
        assert_eq!(millis(&[("retry-after", nonsense)]), None);
    }
}

#[test]
fn a_wait_in_the_body_counts_unless_a_header_gives_one() {
    let body = r#"{"error":{"code":429,"details":[{"links":[]},{"retryDelay":"1.5s"}]}}"#;
    assert_eq!(Rejection::of_event(body).retry_after, Some(Duration::from_millis(1500)));
    let headers = HeaderMap::from_iter([("retry-after".parse().unwrap(), 7.into())]);
    let rejection = Rejection::of_response(StatusCode::TOO_MANY_REQUESTS, &headers, body);
    assert_eq!(rejection.retry_after, Some(Duration::from_secs(7)));
}
