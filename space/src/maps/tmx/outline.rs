//! Cuts a Tiled file down to what a server needs.
//!
//! Left to itself the `tiled` crate decodes every decorative layer, decompresses without a limit,
//! panics on short data, and refuses `<tile>` cells and older tilesets, all of which Tiled opens.

use std::str::FromStr;

use quick_xml::{
    Reader, Writer,
    events::{BytesStart, Event},
};

use super::{
    cells::{Block, Cells, Encoding},
    is_collision,
};

/// The `tiled` crate recurses into groups and properties.
const MAX_NESTING: usize = 64;

pub(super) struct Outline {
    pub pieces: Vec<Piece>,
    pub cells: Cells,
}

/// A run of XML that lies in one layer or object.
#[derive(Default)]
pub(super) struct Piece {
    /// As an error names it; empty outside all layers.
    pub place: String,
    pub xml: Vec<u8>,
}

/// What an open element passes on to its children.
#[derive(Clone, Default)]
struct Scope {
    place: String,
    blocks: bool,
    size: (u32, u32),
}

struct Parser<'xml> {
    reader: Reader<&'xml [u8]>,
    outline: Outline,
    scope: Scope,
    outer_scopes: Vec<Scope>,
    is_infinite: bool,
}

impl Outline {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes).map_err(|_| "it is not UTF-8 text")?;
        if !text
            .trim_start_matches('\u{FEFF}')
            .trim_start()
            .starts_with('<')
        {
            return Err("it is not XML; save it from Tiled as .tmx, .tsx or .tx".into());
        }
        let mut parser = Parser {
            reader: Reader::from_str(text),
            outline: Outline {
                pieces: Vec::new(),
                cells: Cells::default(),
            },
            scope: Scope::default(),
            outer_scopes: Vec::new(),
            is_infinite: false,
        };
        parser.reader.expand_empty_elements(true);
        match parser.run() {
            Ok(()) => Ok(parser.outline),
            Err(reason) if parser.scope.place.is_empty() => Err(reason),
            Err(reason) => Err(format!("{}: {reason}", parser.scope.place)),
        }
    }
}

impl<'xml> Parser<'xml> {
    fn run(&mut self) -> Result<(), String> {
        loop {
            match self.next()? {
                Event::Eof if self.outer_scopes.is_empty() => return Ok(()),
                Event::Eof => return Err("the file is cut short".into()),
                Event::Start(element) => self.open(element)?,
                end @ Event::End(_) => {
                    self.keep(end)?;
                    self.scope = self.outer_scopes.pop().unwrap_or_default();
                }
                event => self.keep(event)?,
            }
        }
    }

    fn open(&mut self, mut element: BytesStart<'xml>) -> Result<(), String> {
        let outer = self.scope.clone();
        match element.name().as_ref() {
            b"image" | b"imagelayer" | b"wangsets" | b"animation" | b"editorsettings"
            | b"tileoffset" | b"transformations" => {
                return self.skip(&element);
            }
            // The crate refuses a colour that is not set.
            b"property"
                if text(&element, "type") == "color" && text(&element, "value").is_empty() =>
            {
                return self.skip(&element);
            }
            b"data" => return self.read_data(&element),
            b"map" => self.is_infinite = text(&element, "infinite") == "1",
            b"tileset" => {
                if !text(&element, "firstgid").is_empty() {
                    self.outline
                        .cells
                        .first_gids
                        .push(number(&element, "firstgid")?);
                }
                if !text(&element, "source").is_empty() {
                    // The crate would take this element's end tag for the end of the map.
                    self.skip(&element)?;
                    return self.keep(Event::Empty(element));
                }
                for default in [("tilecount", "0"), ("columns", "1")] {
                    if text(&element, default.0).is_empty() {
                        element.push_attribute(default);
                    }
                }
            }
            b"group" | b"objectgroup" => self.enter_layer(&element),
            b"layer" => {
                self.enter_layer(&element);
                self.scope.size = (number(&element, "width")?, number(&element, "height")?);
                if self.scope.blocks {
                    self.outline.cells.collision_layers.push(Vec::new());
                }
            }
            b"object" if !outer.place.is_empty() => {
                let object = object_place(&text(&element, "id"), &text(&element, "name"));
                self.scope.place = format!("{}, {object}", outer.place);
            }
            _ => {}
        }
        if self.outer_scopes.len() == MAX_NESTING {
            return Err(format!("elements are nested more than {MAX_NESTING} deep"));
        }
        self.outer_scopes.push(outer);
        self.keep(Event::Start(element))
    }

    fn enter_layer(&mut self, element: &BytesStart<'_>) {
        let name = text(element, "name");
        self.scope.blocks |= is_collision(&name);
        self.scope.place = format!("layer {name:?}");
    }

    fn read_data(&mut self, data: &BytesStart<'_>) -> Result<(), String> {
        let (encoding, compression) = (text(data, "encoding"), text(data, "compression"));
        let encoding = Encoding {
            encoding: &encoding,
            compression: &compression,
        };
        if !self.is_infinite {
            return self.read_block(data, (0, 0), self.scope.size, encoding);
        }
        loop {
            match self.next()? {
                Event::Start(chunk) => {
                    let corner = (number(&chunk, "x")?, number(&chunk, "y")?);
                    let size = (number(&chunk, "width")?, number(&chunk, "height")?);
                    self.outline.cells.extend_over(corner, size);
                    self.read_block(&chunk, corner, size, encoding)?;
                }
                Event::End(_) | Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn read_block(
        &mut self,
        element: &BytesStart<'_>,
        corner: (i32, i32),
        size: (u32, u32),
        encoding: Encoding<'_>,
    ) -> Result<(), String> {
        if !self.scope.blocks {
            return self.skip(element);
        }
        let count = self.outline.cells.reserve(size)?;
        let (mut content, mut listed) = (Vec::new(), Vec::new());
        loop {
            match self.next()? {
                Event::Text(part) => content.extend_from_slice(&part),
                Event::CData(part) => content.extend_from_slice(&part),
                Event::Start(tile) => {
                    listed.push(if text(&tile, "gid").is_empty() {
                        0
                    } else {
                        number(&tile, "gid")?
                    });
                    self.skip(&tile)?;
                }
                Event::End(_) => break,
                Event::Eof => return Err("the file is cut short".into()),
                _ => {}
            }
        }
        let gids = if encoding.encoding.is_empty() {
            listed
        } else {
            encoding.decode(content, count)?
        };
        if let Some(layer) = self.outline.cells.collision_layers.last_mut() {
            layer.push(Block::new(corner, size, gids)?);
        }
        Ok(())
    }

    fn next(&mut self) -> Result<Event<'xml>, String> {
        self.reader
            .read_event()
            .map_err(|error| self.syntax_error(error))
    }

    fn skip(&mut self, element: &BytesStart<'_>) -> Result<(), String> {
        self.reader
            .read_to_end(element.name())
            .map(drop)
            .map_err(|error| self.syntax_error(error))
    }

    fn syntax_error(&self, error: quick_xml::Error) -> String {
        format!("bad XML at byte {}: {error}", self.reader.buffer_position())
    }

    fn keep(&mut self, event: Event<'_>) -> Result<(), String> {
        let (pieces, place) = (&mut self.outline.pieces, &self.scope.place);
        let mut piece = pieces
            .pop_if(|piece| piece.place == *place)
            .unwrap_or_else(|| Piece {
                place: place.clone(),
                xml: Vec::new(),
            });
        let written = Writer::new(&mut piece.xml).write_event(event);
        pieces.push(piece);
        written.map_err(|error| error.to_string())
    }
}

pub(super) fn object_place(id: &str, name: &str) -> String {
    if name.is_empty() {
        format!("object {id}")
    } else {
        format!("object {id} {name:?}")
    }
}

/// Empty if the attribute is absent.
fn text(element: &BytesStart<'_>, name: &str) -> String {
    let attribute = element.try_get_attribute(name).ok().flatten();
    attribute
        .and_then(|attribute| Some(attribute.unescape_value().ok()?.into_owned()))
        .unwrap_or_default()
}

fn number<T: FromStr>(element: &BytesStart<'_>, name: &str) -> Result<T, String> {
    let value = text(element, name);
    value
        .parse()
        .map_err(|_| format!("{name} must be a whole number in range, not {value:?}"))
}
