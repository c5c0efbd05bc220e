//! The headers by which a kubeconfig's user acts as another.

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use crate::escaped;
use crate::kubeconfig::{Fault, fault};

pub(crate) fn headers(user: &Value) -> Result<HeaderMap, Fault> {
    let fixed = [("as", "user"), ("as-uid", "uid"), ("as-groups", "group")];
    let fixed = fixed.map(|(field, header)| (field, header.to_owned(), &user[field]));
    let extras = user["as-user-extra"].as_object().into_iter().flatten();
    let extras = extras.map(|(key, values)| ("as-user-extra", format!("extra-{}", escaped(key)), values));
    let mut headers = HeaderMap::new();
    for (field, header, values) in fixed.into_iter().chain(extras) {
        let unfit = || fault(&format!("users[].user.{field}"), "cannot be sent in a header");
        let name = HeaderName::try_from(format!("impersonate-{header}")).map_err(|_| unfit())?;
        let values = values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice);
        for value in values.iter().filter(|value| !value.is_null() && **value != "") {
            let value = value.as_str().and_then(|text| HeaderValue::from_str(text).ok()).ok_or_else(unfit)?;
            headers.try_append(&name, value).map_err(|_| unfit())?;
        }
    }
    Ok(headers)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_value_is_a_header_and_stays_text() {
        let user = json!({"as": "a", "as-uid": "", "as-groups": ["g", "h"], "as-user-extra": {"x.io/k": ["v"]}});
        let sent = headers(&user).unwrap();
        let sent = Vec::from_iter(sent.iter().map(|(name, value)| format!("{name}: {}", value.to_str().unwrap())));
        assert_eq!(
            sent,
            ["impersonate-user: a", "impersonate-group: g", "impersonate-group: h", "impersonate-extra-x.io%2fk: v"]
        );
        assert_eq!(headers(&json!({"as": "a\r\nb: c"})).unwrap_err().0, "users[].user.as");
    }
}
