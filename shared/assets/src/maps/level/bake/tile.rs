//! Recast's steps, for one tile.

use std::{collections::BTreeMap, panic::catch_unwind};

use anyhow::{Context, Result, anyhow, bail, ensure};
use glam::{IVec3, U16Vec3, Vec3, Vec3A, Vec3Swizzles};
use rerecast::{
    Aabb3d, AreaType, BuildContoursFlags, CompactHeightfield, ContourSet, DetailNavmesh,
    HeightfieldBuilder, PolygonNavmesh, RegionId,
};

use super::{
    cells::{Cells, TILE, rounded},
    patch::{Patch, Polygon},
    plan::Tile,
};
use crate::maps::level::scene::Triangle;

/// How far an outline may stray from the cells, in cells. One that then crosses itself cannot be
/// triangulated, so the tile is tried with the next.
const OUTLINE_ERRORS: [f32; 3] = [1.3, 0.8, 0.0];
/// In cells. A smaller region is merged with a neighbour.
const MERGED_REGION: u16 = 400;
/// Each round cuts every region that has a hole.
const MAX_CUTS: usize = 32;
const MAX_CORNERS: u16 = 6;
/// The ground's height is sampled this many cells apart, and kept to within so many.
const SAMPLE_SPACING: f32 = 4.0;
const SAMPLE_ERROR: f32 = 3.0;

pub(super) fn bake(tile: &Tile, triangles: &[Triangle], cells: &Cells) -> Result<Patch> {
    let triangles = Vec::from_iter(tile.triangles.iter().map(|&it| triangles[it as usize]));
    let heights = triangles.as_flattened().iter();
    let heights = heights.map(|it| (it.y / cells.height) as i32);
    let (bottom, top) = (
        heights.clone().min().unwrap_or(0),
        heights.max().unwrap_or(0),
    );
    let origin = IVec3::new(tile.square.corner.x, bottom - 3, tile.square.corner.y);
    let attempt = |error| {
        let mut field = regions(&triangles, origin, top + 3 - origin.y, cells)?;
        let mut mesh = outlines(&mut field, error)?.into_polygon_mesh(MAX_CORNERS)?;
        ensure!(is_convex(&mesh), "a polygon is folded");
        give_regions(&mut mesh, &field);
        let (spacing, error) = (SAMPLE_SPACING * cells.side, SAMPLE_ERROR * cells.height);
        let detail = DetailNavmesh::new(&mesh, &field, spacing, error)?;
        anyhow::Ok(Patch {
            square: tile.square,
            vertices: Vec::from_iter(mesh.vertices.iter().map(|it| origin + it.as_ivec3())),
            polygons: polygons(&mesh, &detail, cells.to_metres(origin), cells),
        })
    };
    let attempt = |error| catch_unwind(|| attempt(error)).map_err(|_| anyhow!("Recast failed"))?;
    let [first, second, last] = OUTLINE_ERRORS;
    let Vec3 { x, z, .. } = cells.to_metres(origin + TILE / 2);
    (attempt(first)
        .or_else(|_| attempt(second))
        .or_else(|_| attempt(last)))
    .with_context(|| format!("it cannot be baked near x = {x:.0}, z = {z:.0}"))
}

/// The cells where the agent fits, in regions. They are measured from `origin`.
fn regions(
    triangles: &[Triangle],
    origin: IVec3,
    height: i32,
    cells: &Cells,
) -> Result<CompactHeightfield> {
    let border = cells.border();
    let mut field = HeightfieldBuilder {
        aabb: Aabb3d {
            min: cells.to_metres(IVec3::new(-border, 0, -border)),
            max: cells.to_metres(IVec3::new(TILE + border, height, TILE + border)),
        },
        cell_size: cells.side,
        cell_height: cells.height,
    }
    .build()?;
    // Recast rounds a floor's height up. Lowered by half a cell, it goes to the nearest.
    let shift = cells.to_metres(origin) + Vec3::Y * cells.height / 2.0;
    for triangle in triangles {
        let area = match cells.is_walkable(triangle) {
            true => AreaType::DEFAULT_WALKABLE,
            false => AreaType::NOT_WALKABLE,
        };
        field.rasterize_triangle(triangle.map(|it| Vec3A::from(it - shift)), area, cells.step)?;
    }
    field.filter_low_hanging_walkable_obstacles(cells.step);
    // This compares the cells on both sides of each, between which a slope rises twice.
    field.filter_ledge_spans(cells.headroom, cells.step.max(2 * cells.rise));
    field.filter_walkable_low_height_spans(cells.headroom);
    let mut field = field.into_compact(cells.headroom, cells.step)?;
    field.erode_walkable_area(cells.radius);
    field.build_distance_field();
    field.build_regions(border as u16, 0, MERGED_REGION)?;
    Ok(field)
}

/// The regions' outlines. rerecast 0.5 cannot triangulate round a hole, so a region that has one
/// is cut in two through it.
fn outlines(field: &mut CompactHeightfield, error: f32) -> Result<ContourSet> {
    for _ in 0..MAX_CUTS {
        let outlines = field.build_contours(error, 0, BuildContoursFlags::empty());
        let mut cuts = BTreeMap::new();
        for outline in &outlines.contours {
            let points = Vec::from_iter(outline.raw_vertices.iter().map(|it| it.0));
            if points
                .windows(2)
                .map(|it| turn(points[0], it[0], it[1]))
                .sum::<i32>()
                < 0
            {
                let rows = points
                    .iter()
                    .map(|it| usize::from(it.z + field.border_size));
                cuts.insert(outline.region.bits(), rows.sum::<usize>() / points.len());
            }
        }
        if cuts.is_empty() {
            return Ok(outlines);
        }
        for (region, row) in cuts {
            field.max_region = RegionId::from(field.max_region.bits() + 1);
            for cell in &field.cells[row * usize::from(field.width)..] {
                let spans = field.spans[cell.index_range()].iter_mut();
                (spans.filter(|it| it.region.bits() == region))
                    .for_each(|it| it.region = field.max_region);
            }
        }
    }
    bail!("a region has too many holes")
}

/// Twice the area of a triangle: positive if it is wound as a floor's.
fn turn(a: U16Vec3, b: U16Vec3, c: U16Vec3) -> i32 {
    let [a, b, c] = [a, b, c].map(|it| it.as_ivec3().xz());
    (c - a).perp_dot(b - a)
}

fn is_convex(mesh: &PolygonNavmesh) -> bool {
    mesh.polygons().all(|corners| {
        let corners = Vec::from_iter(corners.map(|it| mesh.vertices[usize::from(it)]));
        let corner = |at: usize| corners[at % corners.len()];
        (0..corners.len()).all(|at| turn(corner(at), corner(at + 1), corner(at + 2)) >= 0)
    })
}

/// rerecast 0.5 panics at the heights of a polygon with no cell of its region in its box, such as
/// one merged from several. So each of those gets the region of the ground at one of its corners.
fn give_regions(mesh: &mut PolygonNavmesh, field: &CompactHeightfield) {
    let spans = |min: U16Vec3, max: U16Vec3| {
        let along = |low: u16, high: u16| {
            low.saturating_sub(1) + field.border_size..high + 1 + field.border_size
        };
        let columns =
            along(min.z, max.z).flat_map(move |z| along(min.x, max.x).map(move |x| (x, z)));
        let spans = columns.flat_map(|(x, z)| &field.spans[field.cell_at(x, z).index_range()]);
        spans.filter(|span| span.region != RegionId::NONE)
    };
    let regions = mesh
        .polygons()
        .zip(&mesh.regions)
        .map(|(corners, &region)| {
            let corners = Vec::from_iter(corners.map(|it| mesh.vertices[usize::from(it)]));
            let min = corners.iter().fold(U16Vec3::MAX, |all, it| all.min(*it));
            let max = corners.iter().fold(U16Vec3::MIN, |all, it| all.max(*it));
            if spans(min, max).any(|span| span.region == region) {
                return region;
            }
            let near = corners
                .iter()
                .flat_map(|&it| spans(it, it).map(move |span| (span, it.y)));
            let nearest = near.min_by_key(|(span, y)| span.y.abs_diff(*y));
            nearest.map_or(region, |(span, _)| span.region)
        });
    mesh.regions = regions.collect();
}

fn polygons(
    mesh: &PolygonNavmesh,
    detail: &DetailNavmesh,
    origin: Vec3,
    cells: &Cells,
) -> Vec<Polygon> {
    // Recast lifts the detail by a cell.
    let shift = origin - Vec3::Y * cells.height;
    let polygons = mesh.polygons().zip(&detail.meshes).map(|(corners, part)| {
        let vertices = &detail.vertices[part.base_vertex_index as usize..];
        let vertices = &vertices[..part.vertex_count as usize];
        let triangles = &detail.triangles[part.base_triangle_index as usize..];
        let is_level = vertices.iter().all(|it| it.y == vertices[0].y);
        let count = if is_level { 0 } else { part.triangle_count };
        let place = |index: u8| rounded(vertices[usize::from(index)] + shift);
        Polygon {
            corners: corners.map(u32::from).collect(),
            surface: Vec::from_iter(triangles[..count as usize].iter().map(|it| it.map(place))),
        }
    });
    polygons.collect()
}
