use std::{
    any::TypeId,
    cell::RefCell,
    marker::PhantomData,
    ops::{Deref, DerefMut, Range},
};

use bevy_ecs::{
    message::{self, Message, MessageId, MessageIteratorWithId},
    system::{Local, SystemParam},
    world::{FromWorld, World},
};

use crate::on_demand::make_if_on_demand;

thread_local! {
    /// One entry for each type that the running system has read. It is not kept in the world,
    /// since a reader may only look at that.
    static PROGRESS: RefCell<Vec<Progress>> = const { RefCell::new(Vec::new()) };
}

/// Bevy's `MessageReader`, which it dereferences to, made safe for `?`.
///
/// If a system returns an error in its loop over [`read`](Self::read), only the message in hand
/// has failed: a call is refused, and a letter stays in its mailbox. The system then runs again in
/// the same tick for the rest, with a `Time` whose delta is zero. Nothing that it did is undone,
/// so check first and change afterwards.
#[derive(SystemParam)]
pub struct MessageReader<'w, 's, M: Message> {
    inner: message::MessageReader<'w, 's, M>,
    _queue: Local<'s, MakesQueue<M>>,
}

/// The host does not see a one-shot system, so the reader itself asks for its queue.
struct MakesQueue<M>(PhantomData<M>);

impl<M: Message> FromWorld for MakesQueue<M> {
    fn from_world(world: &mut World) -> Self {
        make_if_on_demand::<M>(world);
        Self(PhantomData)
    }
}

impl<M: Message> MessageReader<'_, '_, M> {
    /// The messages that this system has not seen yet.
    pub fn read(&mut self) -> Unread<'_, M> {
        Unread(self.read_with_id())
    }

    /// The same, with their ids.
    pub fn read_with_id(&mut self) -> UnreadWithId<'_, M> {
        UnreadWithId(self.inner.read_with_id())
    }
}

impl<'w, 's, M: Message> Deref for MessageReader<'w, 's, M> {
    type Target = message::MessageReader<'w, 's, M>;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl<M: Message> DerefMut for MessageReader<'_, '_, M> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.inner
    }
}

/// What [`MessageReader::read`] returns.
pub struct Unread<'a, M: Message>(UnreadWithId<'a, M>);

impl<'a, M: Message> Iterator for Unread<'a, M> {
    type Item = &'a M;

    fn next(&mut self) -> Option<&'a M> {
        self.0.next().map(|(message, _)| message)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<M: Message> ExactSizeIterator for Unread<'_, M> {}

/// What [`MessageReader::read_with_id`] returns.
pub struct UnreadWithId<'a, M: Message>(MessageIteratorWithId<'a, M>);

impl<'a, M: Message> Iterator for UnreadWithId<'a, M> {
    type Item = (&'a M, MessageId<M>);

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.0.next();
        note(TypeId::of::<M>(), next.as_ref().map(|(_, id)| id.id));
        next
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<M: Message> ExactSizeIterator for UnreadWithId<'_, M> {}

/// How far one run of a system has come through the messages of one type.
pub(super) struct Progress {
    pub kind: TypeId,
    /// The ids that it was given.
    pub read: Range<usize>,
    is_exhausted: bool,
}

impl Progress {
    /// The message that it was given last, unless it has asked for another since.
    pub fn in_hand(&self) -> Option<usize> {
        (!self.is_exhausted).then(|| self.read.end - 1)
    }
}

fn note(kind: TypeId, next: Option<usize>) {
    PROGRESS.with_borrow_mut(
        |all| match (all.iter().position(|it| it.kind == kind), next) {
            (Some(index), Some(id)) => {
                (all[index].read.end, all[index].is_exhausted) = (id + 1, false)
            }
            (Some(index), None) => all[index].is_exhausted = true,
            (None, Some(id)) => all.push(Progress {
                kind,
                read: id..id + 1,
                is_exhausted: false,
            }),
            (None, None) => {}
        },
    );
}

/// What has been read on this thread since the last call.
pub(super) fn take_progress() -> Vec<Progress> {
    PROGRESS.take()
}
