//! Feeds the `tiled` crate from [`Assets`], and knows where it was when it fails.

use std::{
    cell::RefCell,
    collections::VecDeque,
    io::{self, Read},
    path::Path,
    rc::Rc,
};

use anyhow::{Result, bail};

use super::{
    cells::Cells,
    outline::{Outline, Piece},
};
use crate::Assets;

/// The map without its tile data, and what matters of that data.
pub(super) fn load(assets: &Assets, file: &str) -> Result<(tiled::Map, Cells)> {
    let mut loader = tiled::Loader::with_reader(AssetReader {
        assets,
        cells: None,
        open_files: Rc::default(),
    });
    let result = loader.load_tmx_map(file);
    let (_, reader) = loader.into_inner();
    match result {
        Ok(map) => Ok((map, reader.cells.unwrap_or_default())),
        Err(error) => {
            let mut message = reader.open_files.take();
            message.retain(|place| !place.is_empty());
            message.push(match error {
                tiled::Error::ResourceLoadingError { err, .. } => err.to_string(),
                error => error.to_string(),
            });
            bail!(message.join(": "))
        }
    }
}

/// The place being read in the map, then in each tileset or template opened from it.
type OpenFiles = Rc<RefCell<Vec<String>>>;

struct AssetReader<'a> {
    assets: &'a Assets,
    /// Those of the first file read, which is the map.
    cells: Option<Cells>,
    open_files: OpenFiles,
}

impl tiled::ResourceReader for AssetReader<'_> {
    type Resource = OpenFile;
    type Error = io::Error;

    fn read_from(&mut self, path: &Path) -> io::Result<OpenFile> {
        // A map opens a template, which opens a tileset, whose tiles' shapes may use templates.
        const MAX_DEPTH: usize = 8;
        let path = path.to_string_lossy();
        // Each file that is still open holds a clone.
        let depth = Rc::strong_count(&self.open_files) - 1;
        self.open_files.borrow_mut().truncate(depth);
        let bytes = self.assets.read(&path).map_err(io::Error::other)?;
        let name = self.cells.is_some().then(|| path.into_owned());
        if depth == MAX_DEPTH {
            self.open_files.borrow_mut().truncate(2);
            return Err(io::Error::other(
                "templates and tilesets refer to each other in a loop",
            ));
        }
        self.open_files
            .borrow_mut()
            .push(name.clone().unwrap_or_default());
        let outline = Outline::parse(&bytes);
        let Outline { pieces, cells } =
            outline.map_err(|it| io::Error::other(format!("{it:#}")))?;
        self.cells.get_or_insert(cells);
        Ok(OpenFile {
            name,
            pieces: pieces.into(),
            offset: 0,
            depth,
            open_files: self.open_files.clone(),
        })
    }
}

struct OpenFile {
    /// `None` for the map, which the caller names.
    name: Option<String>,
    pieces: VecDeque<Piece>,
    offset: usize,
    depth: usize,
    open_files: OpenFiles,
}

impl Read for OpenFile {
    /// Never reads past the end of a tag, so the last piece read is the one being parsed.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self
            .pieces
            .pop_front_if(|piece| piece.xml.len() == self.offset)
            .is_some()
        {
            self.offset = 0;
        }
        let Some(piece) = self.pieces.front() else {
            return Ok(0);
        };
        let mut open_files = self.open_files.borrow_mut();
        open_files.truncate(self.depth);
        open_files.push(self.name.as_ref().unwrap_or(&piece.place).clone());
        let mut tags = piece.xml[self.offset..].split_inclusive(|&byte| byte == b'>');
        let count = tags.next().unwrap_or_default().read(buffer)?;
        self.offset += count;
        Ok(count)
    }
}
