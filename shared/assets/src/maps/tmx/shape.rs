//! From Tiled's pixels to tiles.

use std::f32::consts::FRAC_PI_2;

use evershard_protocol::terrain::Point;
use tiled::{Object, ObjectAlignment, ObjectData, ObjectShape, Orientation};

use crate::maps::{drawing::Shift, walls::Shape};

/// The straight pieces that stand for a quarter of an ellipse.
const ARC_PIECES: u8 = 16;

/// Places what is on one layer.
#[derive(Clone, Copy)]
pub(super) struct Projection {
    is_isometric: bool,
    tile_width: f32,
    tile_height: f32,
    /// Where the layer's origin lies.
    origin: Point,
}

impl Projection {
    pub fn new(map: &tiled::Map, shift: Shift) -> Self {
        Self {
            is_isometric: map.orientation == Orientation::Isometric,
            tile_width: map.tile_width as f32,
            tile_height: map.tile_height as f32,
            origin: shift.apply(Point::default()),
        }
    }

    /// A layer's offset is in screen pixels.
    pub fn offset_by(mut self, x: f32, y: f32) -> Self {
        let offset = self.screen_to_tiles((x, y));
        self.origin = Point::new(self.origin.x + offset.x, self.origin.z + offset.z);
        self
    }

    pub fn nearest_tile_offset(self) -> (i32, i32) {
        (self.origin.x.round() as i32, self.origin.z.round() as i32)
    }

    /// `None` if a coordinate or its size is not finite.
    pub fn shape_of(self, object: &Object<'_>) -> Option<Shape> {
        let (pixels, is_closed) = outline(&object.shape, |width, height| {
            self.rectangle(object, width, height)
        });
        let anchor = self.object_to_tiles((object.x, object.y));
        let place = |pixel| {
            let offset = self.rotate(self.object_to_tiles(pixel), object.rotation);
            Point::new(
                self.origin.x + anchor.x + offset.x,
                self.origin.z + anchor.z + offset.z,
            )
        };
        let points = pixels.into_iter().map(place).collect();
        Some(Shape { points, is_closed }).filter(|it| !it.points.is_empty() && it.is_finite())
    }

    /// The corners, from the object's position.
    fn rectangle(self, object: &Object<'_>, width: f32, height: f32) -> Vec<(f32, f32)> {
        let (left, top, width, height) = match object
            .get_tile()
            .map(|tile| tile.get_tileset().object_alignment)
        {
            None => (0.0, 0.0, width, height),
            // The picture stands upright on a diamond as wide as itself.
            Some(alignment) if self.is_isometric => {
                let (across, down) = anchor_within(alignment).unwrap_or((0.5, 1.0));
                let foot = self.screen_to_tiles(((0.5 - across) * width, (1.0 - down) * height));
                let side = width / self.tile_width * self.tile_height;
                (
                    foot.x * self.tile_height - side,
                    foot.z * self.tile_height - side,
                    side,
                    side,
                )
            }
            Some(alignment) => {
                let (across, down) = anchor_within(alignment).unwrap_or((0.0, 1.0));
                (-across * width, -down * height, width, height)
            }
        };
        let (right, bottom) = (left + width, top + height);
        vec![(left, top), (right, top), (right, bottom), (left, bottom)]
    }

    /// An isometric map measures objects along both of its axes in tile heights.
    fn object_to_tiles(self, (x, y): (f32, f32)) -> Point {
        let unit = if self.is_isometric {
            self.tile_height
        } else {
            self.tile_width
        };
        Point::new(x / unit, y / self.tile_height)
    }

    fn screen_to_tiles(self, (x, y): (f32, f32)) -> Point {
        let (across, down) = (x / self.tile_width, y / self.tile_height);
        if self.is_isometric {
            Point::new(down + across, down - across)
        } else {
            Point::new(across, down)
        }
    }

    /// Tiled turns an object on the screen, clockwise.
    fn rotate(self, offset: Point, degrees: f32) -> Point {
        if degrees == 0.0 {
            return offset;
        }
        let Point { x, z, .. } = offset;
        let (across, down) = if self.is_isometric {
            ((x - z) / 2.0, (x + z) / 2.0)
        } else {
            (x, z)
        };
        let (x, y) = (across * self.tile_width, down * self.tile_height);
        let (sin, cos) = degrees.to_radians().sin_cos();
        self.screen_to_tiles((x * cos - y * sin, x * sin + y * cos))
    }
}

/// A shape from the collision editor, in fractions of a picture of this size.
pub(super) fn outline_on_tile(object: &ObjectData, width: f32, height: f32) -> Option<Shape> {
    let corners = |width, height| vec![(0.0, 0.0), (width, 0.0), (width, height), (0.0, height)];
    let (pixels, is_closed) = outline(&object.shape, corners);
    let (sin, cos) = object.rotation.to_radians().sin_cos();
    let place = |(x, y): (f32, f32)| {
        let (x, y) = (object.x + x * cos - y * sin, object.y + x * sin + y * cos);
        Point::new(x / width, y / height)
    };
    let points = pixels.into_iter().map(place).collect();
    Some(Shape { points, is_closed }).filter(|it| !it.points.is_empty())
}

/// Its points, in pixels from the object's position, and whether it is closed.
fn outline(
    shape: &ObjectShape,
    rectangle: impl FnOnce(f32, f32) -> Vec<(f32, f32)>,
) -> (Vec<(f32, f32)>, bool) {
    match shape {
        &(ObjectShape::Rect { width, height } | ObjectShape::Text { width, height, .. }) => {
            (rectangle(width, height), true)
        }
        &ObjectShape::Ellipse { width, height } => {
            (rounded(width, height, (width / 2.0, height / 2.0)), true)
        }
        &ObjectShape::Capsule { width, height } => {
            let radius = width.min(height) / 2.0;
            (rounded(width, height, (radius, radius)), true)
        }
        ObjectShape::Polygon { points } => (points.clone(), true),
        ObjectShape::Polyline { points } => (points.clone(), false),
        ObjectShape::Point(..) => (vec![(0.0, 0.0)], false),
    }
}

/// Where in its picture a tile object's position lies, as fractions of the width and height.
fn anchor_within(alignment: ObjectAlignment) -> Option<(f32, f32)> {
    Some(match alignment {
        ObjectAlignment::Unspecified => return None,
        ObjectAlignment::TopLeft => (0.0, 0.0),
        ObjectAlignment::Top => (0.5, 0.0),
        ObjectAlignment::TopRight => (1.0, 0.0),
        ObjectAlignment::Left => (0.0, 0.5),
        ObjectAlignment::Center => (0.5, 0.5),
        ObjectAlignment::Right => (1.0, 0.5),
        ObjectAlignment::BottomLeft => (0.0, 1.0),
        ObjectAlignment::Bottom => (0.5, 1.0),
        ObjectAlignment::BottomRight => (1.0, 1.0),
    })
}

/// A rectangle whose corners are quarters of an ellipse with these radii.
fn rounded(width: f32, height: f32, (radius_x, radius_y): (f32, f32)) -> Vec<(f32, f32)> {
    let (right, bottom) = (width - radius_x, height - radius_y);
    let centres = [
        (right, bottom),
        (radius_x, bottom),
        (radius_x, radius_y),
        (right, radius_y),
    ];
    let arc = |(quarter, (x, y)): (u8, (f32, f32))| {
        (0..=ARC_PIECES).map(move |piece| {
            let turned = f32::from(quarter) + f32::from(piece) / f32::from(ARC_PIECES);
            let (sin, cos) = (turned * FRAC_PI_2).sin_cos();
            (x + radius_x * cos, y + radius_y * sin)
        })
    };
    (0..).zip(centres).flat_map(arc).collect()
}
