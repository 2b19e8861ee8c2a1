//! A tree of bounding boxes, since polygons range from a stair to a square kilometre.

use super::geometry::Rect;

/// In depth-first order, so a search needs no stack.
pub(super) struct BoxTree(Vec<Node>);

struct Node {
    bounds: Rect,
    /// The index of the first node that is not beneath it.
    skip_to: u32,
    item: Option<u32>,
}

impl BoxTree {
    pub fn new(mut items: Vec<(u32, Rect)>) -> Self {
        let mut tree = Self(Vec::with_capacity(2 * items.len()));
        tree.add(&mut items);
        tree
    }

    fn add(&mut self, items: &mut [(u32, Rect)]) {
        let bounds = Rect::around(items.iter().flat_map(|(_, it)| [it.low, it.high]));
        let index = self.0.len();
        self.0.push(Node {
            bounds,
            skip_to: 0,
            item: items.first().filter(|_| items.len() == 1).map(|it| it.0),
        });
        if items.len() > 1 {
            let Rect { low, high } = Rect::around(items.iter().map(|(_, it)| it.low));
            let key = |(_, it): &(u32, Rect)| match high.x - low.x >= high.z - low.z {
                true => it.low.x,
                false => it.low.z,
            };
            let middle = items.len() / 2;
            items.select_nth_unstable_by(middle, |one, other| key(one).total_cmp(&key(other)));
            let (first, second) = items.split_at_mut(middle);
            self.add(first);
            self.add(second);
        }
        self.0[index].skip_to = self.0.len() as u32;
    }

    pub fn bounds(&self) -> Rect {
        self.0[0].bounds
    }

    /// The items whose boxes touch `area`, in no particular order.
    pub fn touching(&self, area: Rect) -> impl Iterator<Item = u32> {
        let mut index = 0;
        std::iter::from_fn(move || {
            loop {
                let node = self.0.get(index)?;
                if !node.bounds.touches(&area) {
                    index = node.skip_to as usize;
                    continue;
                }
                index += 1;
                if node.item.is_some() {
                    return node.item;
                }
            }
        })
    }
}
