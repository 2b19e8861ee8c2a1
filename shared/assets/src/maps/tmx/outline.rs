//! Cuts a Tiled file down to what a server needs.
//!
//! Left to itself the `tiled` crate decodes every decorative layer, decompresses without a limit,
//! makes room for as many tiles as a tileset claims, panics on short data, and refuses `<tile>`
//! cells and older tilesets, all of which Tiled opens.

use anyhow::{Result, anyhow, bail};
use quick_xml::{
    Reader, Writer,
    events::{BytesStart, Event},
};

use super::{
    attributes::{number, set, text, use_digits, use_slashes},
    cells::{Block, Cells, Encoding},
    json::{self, MAX_NESTING},
};
use crate::{decode_text, maps::drawing::object_place};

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
    is_tile: bool,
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
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = decode_text(bytes)?;
        match text.trim_start().chars().next() {
            Some('<') => Self::parse_xml(&text),
            Some('{') => Self::parse_xml(&json::to_xml(&text)?),
            _ => bail!("it is neither XML nor JSON; save it from Tiled as .tmx or .tmj"),
        }
    }

    fn parse_xml(text: &str) -> Result<Self> {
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
            Err(reason) => Err(reason.context(parser.scope.place)),
        }
    }
}

impl<'xml> Parser<'xml> {
    fn run(&mut self) -> Result<()> {
        loop {
            match self.next()? {
                Event::Eof if self.outer_scopes.is_empty() => return Ok(()),
                Event::Eof => bail!("the file is cut short"),
                Event::Start(element) => self.open(element)?,
                end @ Event::End(_) => {
                    self.keep(end)?;
                    self.scope = self.outer_scopes.pop().unwrap_or_default();
                }
                event => self.keep(event)?,
            }
        }
    }

    fn open(&mut self, mut element: BytesStart<'xml>) -> Result<()> {
        let outer = self.scope.clone();
        match element.local_name().as_ref() {
            // A tile's collision shapes are measured on its picture.
            b"image" if self.scope.is_tile && has_numbers(&element, ["width", "height"]) => {
                use_digits(&mut element, &["width", "height"]);
                set(&mut element, "source", "");
                set(&mut element, "trans", "000000");
            }
            b"tileoffset" if has_numbers(&element, ["x", "y"]) => {
                use_digits(&mut element, &["x", "y"]);
            }
            b"tile" => {
                use_digits(&mut element, &["id", "x", "y", "width", "height"]);
                self.scope.is_tile = true;
            }
            b"image" | b"imagelayer" | b"wangsets" | b"animation" | b"editorsettings"
            | b"tileoffset" | b"transformations" => {
                return self.skip(&element);
            }
            // The `tiled` crate refuses a colour that is not set.
            b"property" | b"item"
                if text(&element, "type") == "color" && text(&element, "value").is_empty() =>
            {
                return self.skip(&element);
            }
            b"data" => return self.read_data(&element),
            b"map" => {
                check_orientation(&text(&element, "orientation"))?;
                self.is_infinite = text(&element, "infinite") == "1";
                set(&mut element, "version", "1");
                use_digits(
                    &mut element,
                    &["width", "height", "tilewidth", "tileheight"],
                );
            }
            b"tileset" => {
                use_digits(&mut element, &["firstgid", "tilewidth", "tileheight"]);
                if !text(&element, "firstgid").is_empty() {
                    let first_gid = number(&element, "firstgid")?;
                    self.outline.cells.first_gids.push(first_gid);
                }
                if !text(&element, "source").is_empty() {
                    // The `tiled` crate would take this element's end tag for the end of the map.
                    self.skip(&element)?;
                    use_slashes(&mut element, "source");
                    return self.keep(Event::Empty(element));
                }
                set(&mut element, "tilecount", "0");
                set(&mut element, "columns", "1");
            }
            b"group" | b"objectgroup" => self.enter_layer(&element),
            b"layer" => {
                self.enter_layer(&element);
                self.scope.size = (number(&element, "width")?, number(&element, "height")?);
                use_digits(&mut element, &["width", "height"]);
                self.outline.cells.layers.push(Vec::new());
            }
            b"object" => self.enter_object(&mut element),
            _ => {}
        }
        if self.outer_scopes.len() == MAX_NESTING {
            bail!("elements are nested more than {MAX_NESTING} deep");
        }
        self.outer_scopes.push(outer);
        self.keep(Event::Start(element))
    }

    fn enter_layer(&mut self, element: &BytesStart<'_>) {
        let name = text(element, "name");
        self.scope.place = format!("layer {name:?}");
    }

    fn enter_object(&mut self, element: &mut BytesStart<'_>) {
        if !self.scope.place.is_empty() {
            let object = object_place(&text(element, "id"), &text(element, "name"));
            self.scope.place = format!("{}, {object}", self.scope.place);
        }
        use_slashes(element, "template");
        use_digits(element, &["id", "gid"]);
        // Under Tiled 1.9's name, the `tiled` crate would let a template's class win over the object's.
        let class = text(element, "class");
        if !class.is_empty() {
            set(element, "type", &class);
        }
    }

    fn read_data(&mut self, data: &BytesStart<'_>) -> Result<()> {
        let encoding = Encoding {
            encoding: text(data, "encoding"),
            compression: text(data, "compression"),
        };
        if !self.is_infinite {
            return self.read_block((0, 0), self.scope.size, encoding);
        }
        loop {
            match self.next()? {
                Event::Start(chunk) => {
                    let corner = (number(&chunk, "x")?, number(&chunk, "y")?);
                    let size = (number(&chunk, "width")?, number(&chunk, "height")?);
                    self.outline.cells.extend_over(corner, size);
                    self.read_block(corner, size, encoding.clone())?;
                }
                Event::End(_) | Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn read_block(
        &mut self,
        corner: (i32, i32),
        size: (u32, u32),
        encoding: Encoding,
    ) -> Result<()> {
        let mut content = Vec::new();
        loop {
            match self.next()? {
                Event::Text(part) => content.extend_from_slice(&part),
                Event::CData(part) => content.extend_from_slice(&part),
                Event::Start(tile) => {
                    let gid = text(&tile, "gid");
                    content.extend_from_slice(if gid.is_empty() { "0" } else { &gid }.as_bytes());
                    content.push(b',');
                    self.skip(&tile)?;
                }
                Event::End(_) => break,
                Event::Eof => bail!("the file is cut short"),
                _ => {}
            }
        }
        if let Some(layer) = self.outline.cells.layers.last_mut() {
            layer.push(Block {
                corner,
                size,
                encoding,
                content,
            });
        }
        Ok(())
    }

    fn next(&mut self) -> Result<Event<'xml>> {
        (self.reader.read_event()).map_err(|error| self.syntax_error(error))
    }

    fn skip(&mut self, element: &BytesStart<'_>) -> Result<()> {
        let skipped = self.reader.read_to_end(element.name());
        skipped.map(drop).map_err(|error| self.syntax_error(error))
    }

    fn syntax_error(&self, error: quick_xml::Error) -> anyhow::Error {
        anyhow!("bad XML at byte {}: {error}", self.reader.buffer_position())
    }

    fn keep(&mut self, event: Event<'_>) -> Result<()> {
        let (pieces, place) = (&mut self.outline.pieces, &self.scope.place);
        if pieces.last().is_none_or(|piece| piece.place != *place) {
            pieces.push_mut(Piece::default()).place.clone_from(place);
        }
        let piece = pieces.last_mut().expect("one was just pushed");
        Ok(Writer::new(&mut piece.xml).write_event(event)?)
    }
}

fn has_numbers(element: &BytesStart<'_>, names: [&str; 2]) -> bool {
    names
        .iter()
        .all(|name| number::<i32>(element, name).is_ok())
}

fn check_orientation(orientation: &str) -> Result<()> {
    match orientation {
        "orthogonal" | "isometric" => Ok(()),
        "" => bail!("the map states no orientation"),
        other => {
            bail!("the orientation is {other}; only orthogonal and isometric maps are supported")
        }
    }
}
