//! Predicts the own character's movement.

use std::{collections::VecDeque, time::Duration};

use crate::{CallId, Course, Motion, Point, Pose, Terrain};

/// How long a correction takes to disappear.
const BLEND: Duration = Duration::from_millis(250);
/// An error of more ticks' travel than this is a jump, such as through a portal, and is shown as one.
const LONGEST_BLEND_TICKS: f32 = 20.0;
/// How long an applied move is replayed while the motion stays as it was: its packet may be lost,
/// or its route may be waiting for its turn.
const LINGER: Duration = Duration::from_millis(300);
/// Past this many unanswered moves, the oldest are no longer replayed.
const MAX_MOVES: usize = 128;

/// What a player tells the character.
#[derive(Clone, Debug)]
pub(crate) enum Move {
    To(Point),
    Walk(Vec<Point>),
    Steer(Point),
    Stop,
}

/// Where the own character is at the acting tick: the server's latest motion, and on top of it
/// the moves that it does not reflect yet.
pub(crate) struct Prediction<Id = CallId> {
    terrain: Terrain,
    /// Units a tick.
    speed: f32,
    confirmed: Motion,
    moves: VecDeque<Unconfirmed<Id>>,
    predicted: Leg,
    /// What was drawn less what should have been, and when.
    error: (Point, Duration),
}

struct Unconfirmed<Id> {
    call: Id,
    command: Move,
    tick: f64,
    applied_at: Option<Duration>,
}

/// A motion that may start between two ticks.
struct Leg {
    start: f64,
    motion: Motion,
}

impl<Id: Copy + PartialEq> Prediction<Id> {
    /// `speed` is in units a tick, and serves until a motion tells another.
    pub fn new(terrain: Terrain, speed: f32, confirmed: Motion) -> Self {
        let mut prediction = Self {
            terrain,
            speed,
            predicted: Leg::of(&confirmed),
            confirmed,
            moves: VecDeque::new(),
            error: Default::default(),
        };
        prediction.replay();
        prediction
    }

    /// Takes a move that the player makes at the acting `tick`.
    pub fn handle_move(&mut self, tick: f64, call: Id, command: Move) {
        self.predicted
            .turn(tick, &command, self.speed, &self.terrain);
        if self.moves.len() == MAX_MOVES {
            self.moves.pop_front();
        }
        self.moves.push_back(Unconfirmed {
            call,
            command,
            tick,
            applied_at: None,
        });
    }

    /// Takes back a move that the world refused.
    pub fn handle_refusal(&mut self, now: Duration, tick: f64, call: Id) {
        if let Some(index) = self.moves.iter().position(|made| made.call == call) {
            self.moves.remove(index);
            self.reconcile(now, tick);
        }
    }

    /// Takes the view's motion, after anything has arrived.
    pub fn handle_motion(
        &mut self,
        now: Duration,
        tick: f64,
        motion: &Motion,
        is_ahead_of_view: impl Fn(Id) -> bool,
    ) {
        let changed = *motion != self.confirmed;
        let unconfirmed = self.moves.len();
        self.moves.retain_mut(|made| {
            is_ahead_of_view(made.call)
                || (!changed && now < *made.applied_at.get_or_insert(now) + LINGER)
        });
        if changed || self.moves.len() < unconfirmed {
            self.confirmed.clone_from(motion);
            self.reconcile(now, tick);
        }
    }

    /// Takes the view's terrain, after anything has arrived.
    pub fn handle_terrain(&mut self, now: Duration, tick: f64, terrain: &Terrain) {
        if !terrain.has_same_obstacles(&self.terrain) {
            let drawn = self.pose(now, tick).point();
            self.terrain = terrain.clone();
            self.correct(now, tick, drawn);
        }
    }

    /// The pose to draw at `now`, when the acting tick is `tick`.
    pub fn pose(&self, now: Duration, tick: f64) -> Pose {
        let pose = self.predicted.pose_at(tick, &self.terrain);
        let (error, since) = self.error;
        let left = BLEND.saturating_sub(now.saturating_sub(since));
        let share = left.div_duration_f32(BLEND);
        let blended = Point::xyz(
            pose.x + error.x * share,
            pose.y + error.y * share,
            pose.z + error.z * share,
        );
        if self.terrain.is_free(blended) {
            pose.moved(blended, Point::default())
        } else {
            pose
        }
    }

    fn reconcile(&mut self, now: Duration, tick: f64) {
        self.correct(now, tick, self.pose(now, tick).point());
    }

    /// Predicts anew, and blends over from where the character was `drawn`.
    fn correct(&mut self, now: Duration, tick: f64, drawn: Point) {
        self.replay();
        let right = self.predicted.pose_at(tick, &self.terrain).point();
        let error = Point::xyz(drawn.x - right.x, drawn.y - right.y, drawn.z - right.z);
        let error = self.terrain.footing(error);
        self.error = if Point::default().distance_3d(error) <= self.speed * LONGEST_BLEND_TICKS {
            (error, now)
        } else {
            Default::default()
        };
    }

    fn replay(&mut self) {
        if self.confirmed.course != Course::Unknown {
            self.speed = self.confirmed.speed;
        }
        self.predicted = Leg::of(&self.confirmed);
        for made in &self.moves {
            (self.predicted).turn(made.tick, &made.command, self.speed, &self.terrain);
        }
    }
}

impl Leg {
    fn of(motion: &Motion) -> Self {
        Self {
            start: motion.tick as f64,
            motion: motion.clone(),
        }
    }

    fn pose_at(&self, tick: f64, terrain: &Terrain) -> Pose {
        let ticks = (tick - self.start).max(0.0);
        self.motion.pose_after(ticks as f32, terrain)
    }

    /// Follows `command` from `tick`. One that cannot be followed makes it stand, as in the world.
    fn turn(&mut self, tick: f64, command: &Move, speed: f32, terrain: &Terrain) {
        let pose = self.pose_at(tick, terrain);
        // Only the server has what a flyer can hit.
        if pose.flying {
            return;
        }
        let course = match command {
            Move::To(to) => terrain
                .find_route(pose.point(), *to)
                .map(|mut route| Course::Path(route.points.split_off(1)))
                .ok(),
            Move::Walk(waypoints) => terrain
                .check_path(pose.point(), waypoints)
                .map(Course::Path)
                .ok(),
            Move::Steer(direction) => direction.is_finite().then_some(Course::Steer(*direction)),
            Move::Stop => None,
        };
        self.start = tick;
        self.motion = Motion {
            tick: self.motion.tick,
            pose,
            course: course.unwrap_or_default(),
            speed,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Point = Point::new(1.5, 1.5);
    const GOAL: Point = Point::new(9.5, 1.5);
    const SPEED: f32 = 0.25;

    fn time(tick: f64) -> Duration {
        Duration::from_secs_f64(tick / 20.0)
    }

    fn motion(tick: u64, at: Point, course: Course) -> Motion {
        Motion {
            tick,
            pose: Pose::default().moved(at, Point::default()),
            course,
            speed: SPEED,
        }
    }

    /// Stands at `START`, on a map with a wall in column 12 from the top down to row 5.
    fn standing() -> Prediction<u8> {
        let grid = crate::Grid::from_fn(40, 10, |i, j| i == 12 && j <= 5);
        Prediction::new(grid.into(), SPEED, motion(0, START, Course::Unknown))
    }

    /// Told to go to `GOAL` at tick 10, by call 1.
    fn walking() -> Prediction<u8> {
        let mut prediction = standing();
        prediction.handle_move(10.0, 1, Move::To(GOAL));
        prediction
    }

    impl Prediction<u8> {
        fn at(&self, tick: f64) -> Point {
            self.pose(time(tick), tick).point()
        }

        fn hear(&mut self, tick: f64, motion: &Motion, applied: u8) {
            self.handle_motion(time(tick), tick, motion, |call| call > applied);
        }
    }

    #[test]
    fn a_move_is_answered_before_the_server_has_heard_of_it() {
        let mut prediction = walking();
        assert_eq!(prediction.at(10.0), START);
        assert_eq!(prediction.at(10.5), Point::new(1.625, 1.5));
        prediction.handle_move(12.0, 2, Move::Stop);
        assert_eq!(prediction.at(99.0), Point::new(2.0, 1.5));
    }

    #[test]
    fn predicted_moves_respect_walls() {
        let mut prediction = standing();
        prediction.handle_move(0.0, 1, Move::To(Point::new(12.5, 1.5)));
        prediction.handle_move(0.0, 2, Move::Walk(vec![Point::new(15.5, 1.5)]));
        assert_eq!(prediction.at(10.0), START);
        prediction.handle_move(10.0, 3, Move::Steer(Point::new(1.0, 0.0)));
        assert!((11.9..12.0).contains(&prediction.at(100.0).x));
        prediction.handle_move(100.0, 4, Move::To(Point::new(15.5, 1.5)));
        assert!((100..200).all(|tick| prediction.terrain.is_free(prediction.at(tick.into()))));
        assert_eq!(prediction.at(200.0), Point::new(15.5, 1.5));
    }

    #[test]
    fn a_door_that_closes_changes_the_moves_that_are_not_answered_yet() {
        let mut prediction = walking();
        let (open, mut closed) = (prediction.terrain.clone(), prediction.terrain.clone());
        let (centre, size) = (Point::new(5.5, 2.0), Point::new(1.0, 4.0));
        closed.add_obstacle(evershard_protocol::terrain::Obstacle { centre, size });
        let drawn = prediction.at(12.0);
        prediction.handle_terrain(time(12.0), 12.0, &closed);
        assert_eq!(prediction.at(12.0), drawn);
        assert!((12..90).all(|tick| closed.is_free(prediction.at(tick.into()))));
        assert_eq!(prediction.at(90.0), GOAL);
        prediction.handle_terrain(time(13.0), 13.0, &open);
        assert_eq!(prediction.at(26.0), Point::new(5.5, 1.5));
    }

    #[test]
    fn a_late_start_is_blended_away_and_the_end_is_the_servers() {
        let mut prediction = walking();
        let drawn = prediction.at(15.0);
        prediction.hear(15.0, &motion(12, START, Course::Path(vec![GOAL])), 1);
        assert_eq!(prediction.at(15.0), drawn);
        assert_eq!(prediction.at(20.0), Point::new(3.5, 1.5));

        let elsewhere = Point::new(9.25, 1.75);
        prediction.hear(50.0, &motion(47, elsewhere, Course::Unknown), 1);
        assert_eq!(prediction.at(50.0), GOAL);
        assert_eq!(prediction.at(55.0), elsewhere);
    }

    #[test]
    fn later_moves_are_replayed_on_the_servers_motion_at_its_speed() {
        let mut prediction = walking();
        prediction.handle_move(14.0, 2, Move::Steer(Point::new(0.0, 1.0)));
        let mut faster = motion(10, START, Course::Path(vec![GOAL]));
        faster.speed = 0.5;
        prediction.hear(15.0, &faster, 1);
        assert_eq!(prediction.at(20.0), Point::new(3.5, 4.5));
    }

    #[test]
    fn a_move_that_comes_to_nothing_is_taken_back() {
        let mut refused = walking();
        refused.handle_refusal(time(13.0), 13.0, 1);
        assert_eq!(refused.at(18.0), START);

        let (mut ignored, unmoved) = (walking(), motion(0, START, Course::Unknown));
        ignored.hear(13.0, &unmoved, 1);
        assert_eq!(ignored.at(18.0), Point::new(3.5, 1.5));
        ignored.hear(20.0, &unmoved, 1);
        assert_eq!(ignored.at(25.0), START);
    }

    #[test]
    fn a_jump_across_the_map_is_not_blended() {
        let (mut prediction, far) = (standing(), Point::new(30.5, 8.5));
        prediction.hear(5.0, &motion(3, far, Course::Unknown), 0);
        assert_eq!(prediction.at(5.0), far);
    }
}
