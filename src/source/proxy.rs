//! Chooses the proxy for a URL from the environment as curl does, so that archives and git take the same way.

use ureq::{Proxy, ProxyProtocol};
use url::Url;

use crate::error::{Error, Result};

/// A variable and its value, in lower case or else in upper case.
fn variable(name: &str) -> Option<(String, String)> {
    for name in [name.to_owned(), name.to_uppercase()] {
        if let Ok(value) = std::env::var(&name)
            && !value.is_empty()
        {
            return Some((name, value));
        }
    }
    None
}

/// Whether a `no_proxy` list has the host, or a domain above it.
fn is_exempt(host: &str, list: &str) -> bool {
    list.to_lowercase()
        .split([',', ' '])
        .filter(|entry| !entry.is_empty())
        .any(|entry| {
            let domain = entry.trim_start_matches(['*', '.']);
            entry == "*"
                || host.trim_matches(['[', ']']) == domain
                || host.ends_with(&format!(".{domain}"))
        })
}

/// None if `url` is to be reached directly.
pub fn proxy_for(url: &Url) -> Result<Option<Proxy>> {
    if variable("no_proxy")
        .is_some_and(|(_, list)| is_exempt(url.host_str().unwrap_or_default(), &list))
    {
        return Ok(None);
    }
    let Some((name, value)) =
        variable(&format!("{}_proxy", url.scheme())).or_else(|| variable("all_proxy"))
    else {
        return Ok(None);
    };
    match Proxy::new(&value) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some(proxy))
        }
        _ => Err(
            Error::new(format!("{name} does not name an HTTP or HTTPS proxy")).with_hint(
                "write it as http://host:port; archives cannot be fetched through SOCKS",
            ),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::is_exempt;

    #[test]
    fn an_exempt_domain_covers_its_subdomains_and_no_look_alike() {
        for list in [
            "corp.test",
            ".corp.test",
            "*.corp.test",
            "other, CORP.test",
            "*",
        ] {
            assert!(
                is_exempt("corp.test", list) && is_exempt("git.corp.test", list),
                "{list}"
            );
        }
        assert!(!is_exempt("notcorp.test", "corp.test,"));
    }
}
