//! Tells a picture from a file that only has a picture's name.

use super::file::extension;

/// Each extension with what such a file holds, and at which byte.
const SIGNATURES: &[(&str, usize, &[u8])] = &[
    ("png", 0, b"\x89PNG\r\n\x1a\n"),
    ("jpg", 0, b"\xff\xd8\xff"),
    ("jpeg", 0, b"\xff\xd8\xff"),
    ("gif", 0, b"GIF8"),
    ("webp", 8, b"WEBP"),
    ("avif", 4, b"ftypavi"),
    ("ico", 0, b"\0\0\x01\0"),
];
/// The tags of an SVG that only draw. Scripts, links, animations, entities and embedded HTML are not among them.
const DRAWING_TAGS: &str = "?xml !doctype svg g defs symbol use title desc style path rect circle ellipse line \
    polyline polygon text tspan marker mask clippath pattern lineargradient radialgradient stop filter feblend \
    fecolormatrix fecomposite fedropshadow feflood fegaussianblur femerge femergenode feoffset";

/// Whether a file is a picture by both its name and its content, and holds no script.
pub fn is_picture(path: &str, bytes: &[u8]) -> bool {
    let extension = extension(path);
    if extension.eq_ignore_ascii_case("svg") {
        return str::from_utf8(bytes).is_ok_and(|text| only_draws(&text.to_ascii_lowercase()));
    }
    SIGNATURES.iter().any(|(known, at, signature)| {
        extension.eq_ignore_ascii_case(known)
            && bytes
                .get(*at..)
                .is_some_and(|rest| rest.starts_with(signature))
    })
}

/// Looks at every `<` and `=`, also in comments and text, so that no reading of the XML can find another.
fn only_draws(svg: &str) -> bool {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "?!:_.-".contains(letter);
    let has_known_tags = svg.split('<').skip(1).all(|tag| {
        let name = tag.split(|letter| !is_in_name(letter)).next();
        tag.starts_with('/')
            || tag.starts_with("!--")
            || DRAWING_TAGS.split(' ').any(|known| Some(known) == name)
    });
    let has_inert_attributes = svg
        .split('=')
        .zip(svg.split('=').skip(1))
        .all(|(before, value)| {
            let name = before
                .trim_end()
                .rsplit(|letter| !is_in_name(letter))
                .next();
            let is_local = value.starts_with("\"#") || value.starts_with("'#");
            name.is_some_and(|name| {
                !name.starts_with("on") && (is_local || !name.ends_with("href"))
            })
        });
    svg.trim_start().starts_with('<') && has_known_tags && has_inert_attributes
}
