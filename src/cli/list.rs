//! What `tx FILE` prints when its output is not a terminal: the tensors, from the header alone.

use std::path::Path;

use anstyle::Style;
use indexmap::IndexSet;
use itertools::Itertools;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::console::{self, FAINT};
use crate::error::Result;
use crate::eval::listing::{Listing, Row, Sharing};
use crate::eval::{self, show};
use crate::tensor::Context;
use crate::text;
use crate::workspace::Workspace;

const TITLE: Style = Style::new().bold();

/// A longer cell pushes only its own line to the right.
const MAX_COLUMN: usize = 72;

/// Lines that are printed at once, since each print is a system call.
const BATCH: usize = 1024;

/// Lists the files that the workspace has opened.
pub fn run(workspace: &mut Workspace) -> Result<()> {
    let files = workspace.files().map(|(name, path, value)| (name.to_owned(), path.to_owned(), value.clone()));
    for (number, (stem, path, value)) in files.collect_vec().into_iter().enumerate() {
        let mut listing = Listing::of(&eval::dequantize(workspace.context_mut(), &value)?.value);
        workspace.context_mut().take_notes().iter().for_each(|note| console::note(note));
        listing.rows.iter_mut().filter(|row| row.keys.is_empty()).for_each(|lone| lone.name.clone_from(&stem));
        if workspace.json {
            print(listing.rows.iter().filter_map(|row| json_line(workspace.context_mut(), &path, row)));
        } else {
            let gap = if number > 0 { "\n" } else { "" };
            console::print(format_args!("{gap}{TITLE}{}{TITLE:#}: {}", text::path(&path), listing.headline()));
            print(listing.metadata.iter().map(|(key, value)| format!("{FAINT}  {key}: {value}{FAINT:#}")));
            print_table(&listing.rows);
        }
        // Freeing every row would only delay the exit.
        std::mem::forget(listing);
    }
    Ok(())
}

fn print(mut lines: impl Iterator<Item = String>) {
    while let batch @ [_, ..] = &lines.by_ref().take(BATCH).collect_vec()[..] {
        console::print(batch.join("\n"));
    }
}

fn print_table(rows: &[Row]) {
    // Few shapes recur in a model, so the columns after the name are written once for each.
    let mut forms = IndexSet::new();
    let mut cells = Vec::with_capacity(rows.len());
    for row in rows {
        let form = row.array().map(|array| forms.insert_full((row.dtype(), array.shape(), row.bytes())).0);
        let name = text::escape_controls(&row.name);
        cells.push((if name.is_ascii() { name.len() } else { name.width() }, name, form));
    }
    let forms =
        forms.iter().map(|&(dtype, shape, bytes)| [dtype.into(), text::list(shape), text::bytes(bytes)]).collect_vec();
    let [dtypes, shapes, sizes] = std::array::from_fn(|column| widest(forms.iter().map(|form| form[column].len())));
    let forms = forms
        .iter()
        .map(|[dtype, shape, size]| format!("{dtype:dtypes$}  {shape:shapes$}  {size:>sizes$}"))
        .collect_vec();

    let names = widest(cells.iter().map(|&(width, ..)| width));
    let spaces = " ".repeat(names + 2);
    print(rows.iter().zip(cells).map(|(row, (width, name, form))| {
        let (gap, remark) = (&spaces[width.min(names)..], row.remark());
        match form {
            Some(form) => [&*name, gap, &forms[form], if remark.is_empty() { "" } else { "  " }, &remark].concat(),
            None => format!("{name}{gap}{FAINT}{remark}{FAINT:#}"),
        }
    }));
}

fn widest(widths: impl Iterator<Item = usize>) -> usize {
    widths.filter(|&width| width <= MAX_COLUMN).max().unwrap_or(0)
}

/// A tensor's description with its name. What tx cannot represent gets a note instead.
fn json_line(context: &mut Context, path: &Path, row: &Row) -> Option<String> {
    if let Some(reason) = row.opaque() {
        console::note(&format!("{}: {:?} is {}", text::path(path), row.name, text::escape_controls(reason)));
    }
    let mut fields = show::json_fields(context, row.array()?);
    fields.as_object_mut()?.shift_insert(0, "name".into(), json!(row.name));
    fields["bytes"] = json!(row.bytes());
    fields["file"] = json!(path.to_string_lossy());
    if let Some(quantisation) = row.quantisation() {
        fields["quantisation"] = json!(quantisation);
        fields["bits"] = json!(row.bits());
    }
    if let Some(Sharing::Tied(name)) = &row.sharing {
        fields["tied_to"] = json!(name);
    }
    Some(text::escape_json(fields.to_string()))
}
