//! The simulation: pucks bump each other out of the way of a gem. Lengths are whole numbers of
//! 1/65,536 tiles, so every machine gets the same result.

use evershard::{
    lockstep::{Operation, Simulation},
    prost::{self, Message},
};

const TILE: i64 = 1 << 16;
const SIDE: i64 = 16 * TILE;
/// Of a full push, in a frame.
const THRUST: i64 = TILE / 12;

#[derive(Clone, PartialEq, Message)]
#[prost(prost_path = "prost")]
pub struct Arena {
    /// In the order in which they joined.
    #[prost(message, repeated, tag = "1")]
    pub pucks: Vec<Puck>,
    /// The random source, which also says where the gem is.
    #[prost(fixed64, tag = "2")]
    pub seed: u64,
}

#[derive(Clone, PartialEq, Message)]
#[prost(prost_path = "prost")]
pub struct Puck {
    #[prost(uint32, tag = "1")]
    pub seat: u32,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(uint32, tag = "3")]
    pub gems: u32,
    #[prost(message, required, tag = "4")]
    place: Vector,
    #[prost(message, required, tag = "5")]
    speed: Vector,
    /// It holds until the next input, so a frame without one does no harm.
    #[prost(message, required, tag = "6")]
    push: Vector,
}

#[derive(Clone, Copy, PartialEq, Message)]
#[prost(prost_path = "prost")]
struct Vector {
    #[prost(sint64, tag = "1")]
    x: i64,
    #[prost(sint64, tag = "2")]
    z: i64,
}

impl Simulation for Arena {
    fn load(state: &[u8]) -> Result<Self, String> {
        Self::decode(state).map_err(|error| error.to_string())
    }

    fn save(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    fn step(&mut self, _frame: u64, operations: &[Operation]) {
        operations.iter().for_each(|&it| self.apply(it));
        let places: Vec<Vector> = self.pucks.iter().map(|puck| puck.place).collect();
        for puck in &mut self.pucks {
            for &other in &places {
                let away = other.to(puck.place);
                if away.length() < TILE {
                    puck.speed = puck.speed.plus(away.with_length(THRUST * 2));
                }
            }
            puck.slide();
        }
        let gem = self.gem();
        let distance = |puck: &Puck| puck.place.to(gem).length();
        let nearest = self.pucks.iter_mut().min_by_key(|puck| distance(puck));
        if let Some(puck) = nearest.filter(|puck| distance(puck) < TILE) {
            puck.gems += 1;
            self.seed = (self.seed.wrapping_mul(6_364_136_223_846_793_005)).wrapping_add(1);
        }
    }
}

impl Arena {
    /// The input that heads a seat's puck for the gem: a direction, as two signed bytes.
    pub fn chase(&self, seat: u32) -> Option<[u8; 2]> {
        let puck = self.pucks.iter().find(|puck| puck.seat == seat)?;
        let ahead = puck.place.plus(puck.speed.times(6, 1));
        let Vector { x, z } = ahead.to(self.gem()).with_length(127);
        Some([x as u8, z as u8])
    }

    fn gem(&self) -> Vector {
        let along = |shift: u32| (self.seed >> shift) as u32 as i64 % SIDE;
        let (x, z) = (along(44), along(24));
        Vector { x, z }
    }

    fn apply(&mut self, operation: Operation) {
        match operation {
            Operation::Join { seat, data, .. } => self.pucks.push(Puck {
                seat,
                name: String::from_utf8_lossy(data).into(),
                place: Vector {
                    x: i64::from(seat) * 5 * TILE % SIDE,
                    z: SIDE / 2,
                },
                ..Puck::default()
            }),
            Operation::Leave { seat } => self.pucks.retain(|puck| puck.seat != seat),
            Operation::Input {
                seat,
                data: &[x, z],
            } => {
                let (x, z) = (i64::from(x as i8), i64::from(z as i8));
                if let Some(puck) = self.pucks.iter_mut().find(|puck| puck.seat == seat) {
                    puck.push = Vector { x, z }.with_length(THRUST);
                }
            }
            _ => {}
        }
    }
}

impl Puck {
    fn slide(&mut self) {
        self.speed = self.speed.plus(self.push).times(7, 8);
        self.place = self.place.plus(self.speed);
        for (place, speed) in [
            (&mut self.place.x, &mut self.speed.x),
            (&mut self.place.z, &mut self.speed.z),
        ] {
            if !(0..=SIDE).contains(place) {
                (*place, *speed) = ((*place).clamp(0, SIDE), -*speed);
            }
        }
    }
}

impl Vector {
    fn plus(self, other: Self) -> Self {
        let (x, z) = (self.x + other.x, self.z + other.z);
        Self { x, z }
    }

    fn to(self, other: Self) -> Self {
        other.plus(self.times(-1, 1))
    }

    fn times(self, numerator: i64, denominator: i64) -> Self {
        let [x, z] = [self.x, self.z].map(|it| it * numerator / denominator);
        Self { x, z }
    }

    fn length(self) -> i64 {
        (self.x * self.x + self.z * self.z).isqrt()
    }

    fn with_length(self, length: i64) -> Self {
        self.times(length, self.length().max(1))
    }
}
