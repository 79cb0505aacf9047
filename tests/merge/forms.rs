//! The forms in which editors and hosts save the same text.

#[derive(Clone, Copy, Debug)]
pub enum Form {
    Bom,
    Crlf,
    BomAndCrlf,
    Utf16LittleEndian,
    Utf16BigEndianAndCrlf,
}

impl Form {
    pub const ALL: [Form; 5] = [
        Form::Bom,
        Form::Crlf,
        Form::BomAndCrlf,
        Form::Utf16LittleEndian,
        Form::Utf16BigEndianAndCrlf,
    ];

    pub fn save(self, text: &str) -> Vec<u8> {
        let (marked, crlf) = (
            |text: &str| format!("\u{feff}{text}"),
            text.replace('\n', "\r\n"),
        );
        match self {
            Form::Bom => marked(text).into_bytes(),
            Form::Crlf => crlf.into_bytes(),
            Form::BomAndCrlf => marked(&crlf).into_bytes(),
            Form::Utf16LittleEndian => marked(text)
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
            Form::Utf16BigEndianAndCrlf => marked(&crlf)
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect(),
        }
    }
}
