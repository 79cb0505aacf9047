//! The formats that have fields, and the file names that promise them.

/// A kind of file that has fields. Everything else is merged by lines, or is one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    Json,
    /// A JSON value on each line.
    JsonLines,
    Yaml,
    Toml,
    /// `KEY=value` lines.
    Env,
    Ini,
    Markdown,
    /// Markdown whose front matter is taken as text, because the bundle's own copy does not parse.
    Prose,
}

impl FileFormat {
    /// The format that a file's name or path promises.
    pub fn of(path: &str) -> Option<FileFormat> {
        let name = path.rsplit('/').next()?.to_ascii_lowercase();
        let (_, extension) = name.rsplit_once('.')?;
        match extension {
            "json" | "jsonc" => Some(FileFormat::Json),
            "jsonl" | "ndjson" => Some(FileFormat::JsonLines),
            "yaml" | "yml" => Some(FileFormat::Yaml),
            "toml" => Some(FileFormat::Toml),
            "ini" | "cfg" => Some(FileFormat::Ini),
            "md" | "markdown" | "mdc" => Some(FileFormat::Markdown),
            "env" => Some(FileFormat::Env),
            _ if name.starts_with(".env.") => Some(FileFormat::Env),
            _ => None,
        }
    }
}

/// The spelling of keys and values in a file, or in its front matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
    Toml,
    Env,
    Ini,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn env_files_are_known_by_either_end_of_their_name() {
        for path in [".env", "app/.env.local", "prod.env", ".ENV.Example"] {
            assert_eq!(FileFormat::of(path), Some(FileFormat::Env), "{path}");
        }
        assert_eq!(FileFormat::of(".env.json"), Some(FileFormat::Json));
        for path in [".envrc", "env", ".env.d/run", "v1.json/notes"] {
            assert_eq!(FileFormat::of(path), None, "{path}");
        }
    }
}
