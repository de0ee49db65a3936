//! A script as its reader sees it: runs of comment lines, each with the statements below it.

use itertools::Itertools;

use crate::error::Result;
use crate::syntax::ast::{Span, Statement};
use crate::syntax::{self, Token};

#[derive(Default)]
pub struct Section<'a> {
    pub comments: Vec<Comment<'a>>,
    pub statements: Vec<Statement>,
}

/// A comment that has its line to itself.
pub struct Comment<'a> {
    /// Without the `#` and the one space after it.
    pub text: &'a str,
    pub span: Span,
}

/// Cuts `source` before every comment that does not continue the comment on the line above.
pub fn sections(source: &str) -> Result<Vec<Section<'_>>> {
    let mut statements = syntax::parse(source)?.into_iter().peekable();
    let mut sections = Vec::new();
    let mut current = Section::default();
    for comment in comments(source) {
        current.statements.extend(statements.peeking_take_while(|next| next.span.start < comment.span.start));
        let begins_section = match (current.statements.last(), current.comments.last()) {
            (Some(statement), _) if comment.span.start < statement.span.end => continue,
            (Some(_), _) => true,
            (None, above) => above.is_some_and(|above| has_blank_line(&source[above.span.end..comment.span.start])),
        };
        if begins_section {
            sections.push(std::mem::take(&mut current));
        }
        current.comments.push(comment);
    }
    current.statements.extend(statements);
    if !current.comments.is_empty() || !current.statements.is_empty() {
        sections.push(current);
    }
    Ok(sections)
}

/// Whether the text between the end of one line's content and the start of another's has an empty line.
pub fn has_blank_line(between: &str) -> bool {
    between.split('\n').dropping(1).dropping_back(1).any(|line| line.trim().is_empty())
}

fn comments(source: &str) -> impl Iterator<Item = Comment<'_>> {
    syntax::tokens(source).into_iter().filter(|(_, token)| *token == Token::Comment).filter_map(|(span, _)| {
        let before = source[..span.start].trim_end_matches([' ', '\t', '\u{feff}']);
        let text = source[span.clone()].strip_prefix('#')?.trim_end();
        let is_shebang = before.is_empty() && text.starts_with('!');
        let has_line = before.is_empty() || before.ends_with(['\n', '\r']);
        (has_line && !is_shebang).then(|| Comment { text: text.strip_prefix(' ').unwrap_or(text), span })
    })
}

/// Adds a comment line to running text, in which `\n` ends a paragraph. An empty line ends one too,
/// and a line that is indented or starts with `- ` begins one.
pub fn append_line(text: &mut String, line: &str) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push(if line.is_empty() || line.starts_with(' ') || line.starts_with("- ") { '\n' } else { ' ' });
    }
    text.push_str(line);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(source: &str) -> Vec<(String, usize)> {
        let summary = |section: Section| {
            let mut text = String::new();
            section.comments.iter().for_each(|comment| append_line(&mut text, comment.text));
            (text, section.statements.len())
        };
        sections(source).unwrap().into_iter().map(summary).collect()
    }

    #[test]
    fn only_comments_on_their_own_line_between_statements_are_text() {
        let source =
            "#!/usr/bin/env tx\n# One\n# line.\n\n# Two:\n# - a\nx = (1,\n# inside\n2)  # beside\ny = '#'\n#Three";
        let expected = [("One line.".to_owned(), 0), ("Two:\n- a".to_owned(), 2), ("Three".to_owned(), 0)];
        assert_eq!(outline(source), expected);
        assert_eq!(outline(&format!("\u{feff}{}", source.replace('\n', "\r\n"))), expected);
    }
}
