//! What tools leave beside a bundle's files, which is no part of the bundle.

/// Whether a file or folder of this name is a cache, an environment or a desktop's litter.
pub fn is_junk_name(name: &str) -> bool {
    let is_listed = matches!(
        name,
        "__pycache__"
            | "__MACOSX"
            | ".DS_Store"
            | ".AppleDouble"
            | ".venv"
            | ".mypy_cache"
            | ".pytest_cache"
            | ".ruff_cache"
            | ".ipynb_checkpoints"
            | ".tox"
            | "Thumbs.db"
            | "desktop.ini"
    );
    is_listed || name.starts_with("._")
}

/// Whether a path in a bundle is junk, or lies in a folder that is.
pub fn is_junk(path: &str) -> bool {
    path.split('/').any(is_junk_name)
}
