//! A [`Batch`] on the link from a space to a gateway.
//!
//! A frame is the payloads, the other fields as protobuf, and the length of those in 4 bytes, little-endian.
//! The payloads are nearly all of it, and coming first they need no copy.

use bytes::Bytes;
use prost::Message;

use crate::proto::relay::Batch;

impl Batch {
    /// The value in `lanes` that marks a datagram.
    pub const DATAGRAM: u32 = 255;

    /// Encodes it in the buffer that holds its payloads.
    pub fn into_frame(mut self) -> Bytes {
        let mut frame = Vec::from(std::mem::take(&mut self.payloads));
        let start = frame.len();
        frame.reserve(self.encoded_len() + 4);
        self.encode(&mut frame).expect("a vector grows");
        frame.extend(((frame.len() - start) as u32).to_le_bytes());
        frame.into()
    }

    /// `None` if it is malformed.
    pub fn from_frame(frame: &Bytes) -> Option<Self> {
        let (body, length) = frame.split_last_chunk()?;
        let start = (body.len()).checked_sub(u32::from_le_bytes(*length) as usize)?;
        Some(Self {
            payloads: frame.slice(..start),
            ..Self::decode(frame.slice(start..body.len())).ok()?
        })
    }

    /// Each delivery's session, lane and bytes, with its splices made. It ends early if a length
    /// or a splice is out of range.
    pub fn deliveries(&self) -> impl Iterator<Item = (u64, u32, Bytes)> + '_ {
        let (mut start, mut splices) = (0, self.splices.iter().peekable());
        let addressed = self.sessions.iter().zip(&self.lanes).zip(&self.lengths);
        (0..)
            .zip(addressed)
            .map_while(move |(index, ((&session, &lane), &length))| {
                let range = start..start + length as usize;
                start = range.end;
                let own = self.payloads.get(range.clone())?;
                let (mut pieces, mut done) = (Vec::new(), 0);
                while let Some(splice) = splices.next_if(|splice| splice.delivery == index) {
                    let offset = splice.offset as usize;
                    pieces.push(own.get(std::mem::replace(&mut done, offset)..offset)?);
                    pieces.push(self.shared.get(splice.shared as usize)?);
                }
                if pieces.is_empty() {
                    return Some((session, lane, self.payloads.slice(range)));
                }
                pieces.push(&own[done..]);
                Some((session, lane, pieces.concat().into()))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_gives_back_its_batch_and_a_cut_one_is_malformed() {
        let batch = Batch {
            world: 7,
            sessions: vec![1, 2],
            lanes: vec![0, Batch::DATAGRAM],
            lengths: vec![2, 1],
            payloads: Bytes::from_static(b"abc"),
            ..Batch::default()
        };
        let frame = batch.clone().into_frame();
        assert_eq!(Batch::from_frame(&frame), Some(batch));
        assert_eq!(Batch::from_frame(&frame.slice(4..)), None);
        assert_eq!(Batch::from_frame(&frame.slice(..3)), None);
    }
}
