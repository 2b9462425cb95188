//! A report as SARIF 2.1.0, which code review tools read.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde_json::{Value, json};

use super::position::Position;
use super::report::Report;
use super::rule::Rule;

impl Report {
    /// The report as a SARIF log. Relative paths start at the working directory.
    pub fn sarif(&self) -> Value {
        let rules = Rule::ALL.iter().map(|rule| {
            json!({
                "id": rule.name(),
                "shortDescription": { "text": rule.summary() },
                "defaultConfiguration": { "level": rule.severity() },
            })
        });
        let results = self.findings.iter().map(|finding| {
            let related = finding.related.iter().enumerate().map(|(id, (position, message))| {
                json!({ "id": id, "physicalLocation": physical(position), "message": { "text": plain(message) } })
            });
            json!({
                "ruleId": finding.rule.name(),
                "ruleIndex": finding.rule as usize,
                "level": finding.severity,
                "message": { "text": plain(&format!("{}; {}", finding.message, finding.remedy)) },
                "locations": [{ "physicalLocation": physical(&finding.position) }],
                "relatedLocations": related.collect::<Value>(),
            })
        });
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": {
                    "driver": { "name": "xclhost", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>() },
                },
                "columnKind": "unicodeCodePoints",
                "results": results.collect::<Value>(),
            }],
        })
    }
}

fn physical(position: &Position) -> Value {
    json!({
        "artifactLocation": { "uri": uri(&position.file) },
        "region": { "startLine": position.line.max(1), "startColumn": position.column.max(1) },
    })
}

/// Escapes the brackets that SARIF would take for a link.
fn plain(message: &str) -> String {
    message.replace("](", "\\](")
}

fn uri(path: &Path) -> String {
    let escaped = path.as_os_str().as_bytes().iter().map(|&byte| {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    });
    format!("{}{}", if path.is_absolute() { "file://" } else { "" }, escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_become_uris() {
        assert_eq!(uri(Path::new("src/a b#é.cpp")), "src/a%20b%23%C3%A9.cpp");
        assert_eq!(uri(Path::new("/k.cpp")), "file:///k.cpp");
    }
}
