//! How much of a world one call carries.

use prost::Message;

use crate::proto::store::{
    CharacterWrite, EntitySections, EntityWrite, HeldCharacter, WorldLoaded,
};

/// About how much one call carries. A page ends with the row that fills it.
pub const PAGE_BYTES: u32 = 4 << 20;
/// What a row weighs besides its data, so that a page is bounded in rows too.
pub const ROW_BYTES: u64 = 512;
/// What weighs no more than this many pages is not split. Staging writes a commit twice.
pub const UNSPLIT_PAGES: u64 = 8;

/// What takes room in a page.
pub trait Weight {
    /// Its bytes, and [`ROW_BYTES`] for each of its rows.
    fn weight(&self) -> u64;
}

macro_rules! weights {
    ($($message:ty: $($rows:ident),*;)*) => {$(
        impl Weight for $message {
            fn weight(&self) -> u64 {
                let rows = 0 $(+ self.$rows.len() as u64)*;
                self.encoded_len() as u64 + ROW_BYTES * rows.max(1)
            }
        }
    )*};
}

weights! {
    CharacterWrite: sections, removed;
    EntityWrite: sections, removed;
    EntitySections: sections;
    HeldCharacter: sections, account_entries;
}

impl<T: Weight> Weight for [T] {
    fn weight(&self) -> u64 {
        self.iter().map(T::weight).sum()
    }
}

impl Weight for WorldLoaded {
    fn weight(&self) -> u64 {
        self.entities.weight() + self.characters.weight()
    }
}

/// Divides items into pages, in order.
pub fn split<T: Weight>(items: Vec<T>, page_bytes: u32) -> Vec<Vec<T>> {
    let (mut pages, mut room) = (Vec::<Vec<T>>::new(), 0_u64);
    for item in items {
        let weight = item.weight();
        match pages.last_mut().filter(|_| room > 0) {
            Some(page) => page.push(item),
            None => {
                pages.push(vec![item]);
                room = page_bytes.into();
            }
        }
        room = room.saturating_sub(weight);
    }
    pages
}
