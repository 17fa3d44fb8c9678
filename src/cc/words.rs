//! Words as GCC quotes them, in response files and in a front end's list of jobs.

use std::ffi::OsString;

use super::Failure;

/// More response files than this must be naming each other.
const MOST_FILES: usize = 1000;

/// Replaces each `@FILE` with the words in it. As in GCC, one that cannot be read stays.
pub(super) fn expand(
    words: impl IntoIterator<Item = impl Into<OsString>>,
) -> Result<Vec<String>, Failure> {
    let text = |word: OsString| {
        word.into_string()
            .map_err(|word| Failure::Usage(format!("`{}` is not UTF-8", word.display())))
    };
    let words = words.into_iter().map(Into::into).map(text);
    let mut pending = words.collect::<Result<Vec<_>, _>>()?;
    pending.reverse();
    let (mut expanded, mut files) = (Vec::new(), 0);
    while let Some(word) = pending.pop() {
        match word.strip_prefix('@').map(std::fs::read_to_string) {
            Some(Ok(_)) if files == MOST_FILES => {
                return Err(Failure::Usage(format!("`{word}` leads back to itself")));
            }
            Some(Ok(text)) => {
                files += 1;
                let start = pending.len();
                let mut rest = text.as_str();
                while !rest.is_empty() {
                    pending.extend(take_line(&mut rest));
                }
                pending[start..].reverse();
            }
            _ => expanded.push(word),
        }
    }
    Ok(expanded)
}

/// Takes from `text` the words up to the first line break that is not quoted.
pub(super) fn take_line(text: &mut &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) => word.get_or_insert_default().extend(characters.next()),
            (_, Some(open)) if character == open => quote = None,
            ('"' | '\'', None) => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            ('\n', None) => break,
            (' ' | '\t' | '\r', None) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    *text = characters.as_str();
    words.extend(word);
    words
}

/// `word` as a shell, or [`take_line`], would read it back.
pub(super) fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+,-./:=@_".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    let escape = |c| "\"$\\`".contains(c).then_some('\\').into_iter().chain([c]);
    format!("\"{}\"", word.chars().flat_map(escape).collect::<String>())
}
