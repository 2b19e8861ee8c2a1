//! A lane that carries any bytes, in any pieces.

use super::*;

/// The frames in `bytes`, and whether they end with a frame.
fn frames_in(mut bytes: &[u8]) -> (Vec<Inbound>, bool) {
    let mut frames = Vec::new();
    while let Some((&length, rest)) = bytes.split_first_chunk()
        && let Some((frame, rest)) = rest.split_at_checked(u32::from_be_bytes(length) as usize)
    {
        frames.push(Inbound::Frame(frame.to_vec().into()));
        bytes = rest;
    }
    (frames, bytes.is_empty())
}

#[tokio::test(start_paused = true)]
async fn a_damaged_lane_gives_its_whole_frames_and_then_a_reason() {
    let (ends, random) = (Ends::in_memory(), Random::from_seed(1));
    let below = |bound: usize| random.below(bound as u64) as usize;
    for _ in 0..40 {
        let mut bytes = Vec::new();
        for _ in 0..4 {
            let length = below(12);
            bytes.extend((length as u32).to_be_bytes());
            bytes.extend(&random.bytes::<12>()[..length]);
        }
        let at = below(bytes.len());
        bytes[at] = [0, 1, 0xFF][below(3)];

        let ((client, _open), (_server, mut inbox)) = ends.connect().await;
        let connection::Sender::Streams(sender) = &client.0 else {
            panic!("it is raw QUIC");
        };
        let mut lane = sender.quic.open_uni().await.unwrap();
        let write = async {
            for piece in bytes.chunks(1 + below(9)) {
                // The server may have closed already.
                let _ = lane.write_all(piece).await;
                sleep(Duration::from_millis(1)).await;
            }
            let _ = lane.finish();
        };
        let (frames, is_whole) = frames_in(&bytes);
        let read = async {
            for frame in frames {
                assert_eq!(next(&mut inbox).await, Ok(frame));
            }
            if !is_whole {
                let closed = next(&mut inbox).await.unwrap_err();
                assert_eq!(closed.reason, CloseReason::ProtocolViolation, "{closed}");
            }
        };
        tokio::join!(write, read);
    }
}
