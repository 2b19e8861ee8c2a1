//! A glTF file's binary data, and the meshes in it.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use glam::Vec3;
use percent_encoding::percent_decode_str;

use super::schema::{Document, item};
use crate::{
    Assets,
    maps::level::scene::{MAX_TRIANGLES, Triangle, check_count},
};

/// Of all buffers together.
const MAX_BUFFER_BYTES: usize = 1 << 30;

/// The JSON of a `.glb` or a `.gltf`, and the former's own buffer.
pub(super) fn split(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    if !bytes.starts_with(b"glTF") {
        return Ok((bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes), &[]));
    }
    let word = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let (present, stated) = (bytes.len(), word(8).context("it is truncated")?);
    ensure!(word(4) == Some(2), "only glTF 2 can be read");
    ensure!(
        present >= stated,
        "it is truncated: it has {present} of its {stated} bytes"
    );
    let chunk = |at: usize| bytes.get(at + 8..)?.get(..word(at)?);
    let json = chunk(12).context("it is truncated within its JSON")?;
    Ok((json, chunk(20 + json.len()).unwrap_or_default()))
}

pub(super) struct Buffers<'a> {
    document: &'a Document,
    data: Vec<Cow<'a, [u8]>>,
}

impl<'a> Buffers<'a> {
    pub fn load(
        assets: &Assets,
        path: &str,
        document: &'a Document,
        own: &'a [u8],
    ) -> Result<Self> {
        let folder = &path[..path.rfind('/').map_or(0, |at| at + 1)];
        let (mut data, mut total) = (Vec::new(), 0);
        for (index, buffer) in document.buffers.iter().enumerate() {
            let mut name = format!("buffer {index}");
            let bytes = match buffer.uri.as_deref() {
                None => Cow::Borrowed(own),
                Some(uri) if uri.starts_with("data:") => {
                    let text = uri.split_once(',').unwrap_or_default().1;
                    let bytes = BASE64_STANDARD.decode(text);
                    Cow::Owned(bytes.with_context(|| format!("{name} is not base64"))?)
                }
                Some(uri) => {
                    name = format!("{folder}{}", percent_decode_str(uri).decode_utf8_lossy());
                    assets.read(&name)?
                }
            };
            let (present, stated) = (bytes.len(), buffer.byte_length);
            ensure!(
                present >= stated,
                "{name} is truncated: it has {present} of its {stated} bytes"
            );
            total += present;
            ensure!(
                total <= MAX_BUFFER_BYTES,
                "its buffers are larger than the limit of {} MiB",
                MAX_BUFFER_BYTES >> 20
            );
            data.push(bytes);
        }
        Ok(Self { document, data })
    }

    pub fn mesh(&self, index: usize) -> Result<Vec<Triangle>> {
        let mut triangles = Vec::new();
        for primitive in &item(&self.document.meshes, index, "mesh")?.primitives {
            // The modes below 4 are points and lines.
            let (Some(positions), mode @ 4..) =
                (primitive.attributes.position, primitive.mode.unwrap_or(4))
            else {
                continue;
            };
            let positions = self.accessor(positions, "VEC3")?;
            let indices = primitive.indices.map(|it| self.accessor(it, "SCALAR"));
            let indices = indices.transpose()?;
            let corner = |at: usize| {
                let index = indices.as_ref().map_or(at, |it| it.number(at, 0) as usize);
                ensure!(index < positions.count, "there is no vertex {index}");
                let point = Vec3::from_array(positions.get(index));
                ensure!(point.is_finite(), "vertex {index} is not a finite number");
                Ok(point)
            };
            let corners = indices.as_ref().unwrap_or(&positions).count;
            let count = match mode {
                4 => corners / 3,
                _ => corners.saturating_sub(2),
            };
            check_count(triangles.len() + count)?;
            for at in 0..count {
                let [a, b, c] = match mode {
                    4 => [3 * at, 3 * at + 1, 3 * at + 2],
                    5 => [at, at + 1 + at % 2, at + 2 - at % 2],
                    _ => [at + 1, at + 2, 0],
                };
                triangles.push([corner(a)?, corner(b)?, corner(c)?]);
            }
        }
        Ok(triangles)
    }

    /// The elements of an accessor, which must be a `SCALAR` or a `VEC` of some size.
    pub fn accessor(&self, index: usize, shape: &str) -> Result<Elements<'_>> {
        let accessor = item(&self.document.accessors, index, "accessor")?;
        ensure!(accessor.shape == shape, "accessor {index} is no {shape}");
        let view =
            (accessor.buffer_view.filter(|_| accessor.sparse.is_none())).with_context(|| {
                format!("accessor {index} is sparse or compressed; export it plain")
            })?;
        let view = item(&self.document.buffer_views, view, "buffer view")?;
        let width = match accessor.component_type {
            5120 | 5121 => 1,
            5122 | 5123 => 2,
            5125 | 5126 => 4,
            other => bail!("accessor {index} has the unknown component type {other}"),
        };
        let size = width * shape.strip_prefix("VEC").map_or(Ok(1), str::parse)?;
        let (count, stride) = (accessor.count, view.byte_stride.unwrap_or(size).max(size));
        check_count(count.min(4 * MAX_TRIANGLES) / 3)?;
        let needed = (stride.saturating_mul(count)).saturating_sub(stride - size);
        let buffer = item(&self.data, view.buffer, "buffer")?;
        let bytes = (buffer.get(view.byte_offset..))
            .and_then(|it| it.get(..view.byte_length)?.get(accessor.byte_offset..))
            .and_then(|it| it.get(..needed))
            .with_context(|| format!("accessor {index} reaches past the end of its buffer"))?;
        Ok(Elements {
            bytes,
            count,
            stride,
            width,
            component_type: accessor.component_type,
            normalized: accessor.normalized,
        })
    }
}

pub(super) struct Elements<'a> {
    pub count: usize,
    bytes: &'a [u8],
    stride: usize,
    /// The bytes of one component.
    width: usize,
    component_type: u32,
    normalized: bool,
}

impl Elements<'_> {
    pub fn get<const N: usize>(&self, index: usize) -> [f32; N] {
        std::array::from_fn(|component| self.number(index, component) as f32)
    }

    fn number(&self, index: usize, component: usize) -> f64 {
        let mut word = [0; 4];
        let bytes = &self.bytes[index * self.stride + component * self.width..];
        word[..self.width].copy_from_slice(&bytes[..self.width]);
        let bits = u32::from_le_bytes(word);
        let (value, one) = match self.component_type {
            5120 => (f64::from(bits as i8), 127.0),
            5121 => (f64::from(bits), 255.0),
            5122 => (f64::from(bits as i16), 32767.0),
            5123 => (f64::from(bits), 65535.0),
            5125 => return bits.into(),
            _ => return f32::from_bits(bits).into(),
        };
        match self.normalized {
            true => (value / one).max(-1.0),
            false => value,
        }
    }
}
