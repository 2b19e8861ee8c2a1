//! The cells of tile layers, decoded within limits.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use evershard_protocol::terrain::{Grid, MAX_TILES};
use flate2::bufread::{GzDecoder, ZlibDecoder};

use super::attributes::whole;
use crate::maps::drawing::Shift;

/// The cells of all of a map's layers that can block, together.
const MAX_CELLS: usize = 16 * MAX_TILES as usize;
/// The bits of a cell above these say how its tile is flipped.
pub(super) const GID_BITS: u32 = 0x0FFF_FFFF;

/// A map's tile data.
#[derive(Default)]
pub(super) struct Cells {
    /// For each tileset in order, the global id of its first tile.
    pub first_gids: Vec<u32>,
    /// In the file's order.
    pub layers: Vec<Vec<Block>>,
    /// The corners of the box round the origin and every layer's chunks.
    low: (i64, i64),
    high: (i64, i64),
}

impl Cells {
    pub fn extend_over(&mut self, (x, y): (i32, i32), (width, height): (u32, u32)) {
        let (x, y) = (i64::from(x), i64::from(y));
        self.low = (self.low.0.min(x), self.low.1.min(y));
        self.high = (
            self.high.0.max(x + i64::from(width)),
            self.high.1.max(y + i64::from(height)),
        );
    }

    /// The shift, width and height of a grid that holds the map's stated size and all its chunks.
    pub fn extent(&self, width: u32, height: u32) -> (Shift, u32, u32) {
        let side = |low: i64, high: i64, stated: u32| {
            u32::try_from(high.max(stated.into()) - low).unwrap_or(u32::MAX)
        };
        (
            Shift(-self.low.0 as i32, -self.low.1 as i32),
            side(self.low.0, self.high.0, width),
            side(self.low.1, self.high.1, height),
        )
    }
}

/// How many of a map's cells have been decoded.
#[derive(Default)]
pub(super) struct CellBudget(usize);

impl CellBudget {
    /// The number of cells in a block of this size, if there is room for it.
    fn reserve(&mut self, (width, height): (u32, u32)) -> Result<usize> {
        Grid::check_size(width, height)?;
        let count = (width * height) as usize;
        self.0 += count;
        ensure!(
            self.0 <= MAX_CELLS,
            "the layers that can block have more than {MAX_CELLS} cells together"
        );
        Ok(count)
    }
}

/// A finite layer, or a chunk of an infinite one. It is decoded only if it can block.
pub(super) struct Block {
    pub corner: (i32, i32),
    pub size: (u32, u32),
    pub encoding: Encoding,
    pub content: Vec<u8>,
}

impl Block {
    /// The column, row and value of each cell that is not empty.
    pub fn filled_cells(
        self,
        budget: &mut CellBudget,
    ) -> Result<impl Iterator<Item = (i32, i32, u32)> + use<>> {
        let ((left, top), (width, height)) = (self.corner, self.size);
        let expected = budget.reserve(self.size)?;
        let cells = self.encoding.decode(self.content, expected)?;
        let found = match cells.len() {
            found if found > expected => "more".into(),
            found => found.to_string(),
        };
        ensure!(
            cells.len() == expected,
            "{width} x {height} tiles need {expected} cells, but the data has {found}"
        );
        let width = width as i32;
        let filled = (0..).zip(cells).filter(|(_, cell)| cell & GID_BITS != 0);
        Ok(filled.map(move |(index, cell)| (left + index % width, top + index / width, cell)))
    }
}

/// The attributes of a `<data>` element.
#[derive(Clone)]
pub(super) struct Encoding {
    /// Empty for an element a cell, whose numbers are then the content, with commas between them.
    pub encoding: String,
    pub compression: String,
}

impl Encoding {
    /// Stops one cell past `count`, however far the content would expand.
    fn decode(&self, mut content: Vec<u8>, count: usize) -> Result<Vec<u32>> {
        match self.encoding.as_str() {
            "csv" | "" => String::from_utf8_lossy(&content)
                .trim()
                .split_terminator(',')
                .take(count + 1)
                .map(str::trim)
                .map(|cell| whole(cell).with_context(|| format!("{cell:?} is not a tile number")))
                .collect(),
            "base64" => {
                content.retain(|byte| !byte.is_ascii_whitespace());
                let packed = BASE64_STANDARD.decode(content).context("bad base64")?;
                let bytes = (self.decompress(&packed, 4 * (count as u64 + 1)))
                    .with_context(|| format!("cannot decompress {} data", self.compression))?;
                let (cells, _) = bytes.as_chunks();
                Ok(cells.iter().copied().map(u32::from_le_bytes).collect())
            }
            other => bail!("the encoding {other:?} is unknown"),
        }
    }

    fn decompress(&self, packed: &[u8], limit: u64) -> Result<Vec<u8>> {
        let decoder: Box<dyn Read> = match self.compression.as_str() {
            "" => Box::new(packed),
            "gzip" => Box::new(GzDecoder::new(packed)),
            "zlib" => Box::new(ZlibDecoder::new(packed)),
            "zstd" => Box::new(ruzstd::decoding::StreamingDecoder::new(packed)?),
            _ => bail!("the compression is unknown"),
        };
        let mut bytes = Vec::new();
        decoder.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
