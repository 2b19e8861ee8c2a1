/// Who walks a 3D map. Its navigation mesh is baked for this size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Agent {
    /// How far it keeps from walls and ledges, in metres. The default is 0.3.
    pub radius: f32,
    /// The headroom that it needs, in metres. The default is 1.8.
    pub height: f32,
    /// The highest step that it takes, up or down, in metres. The default is 0.4.
    pub step_height: f32,
    /// The steepest ground that it walks, in degrees. The default is 45.
    pub max_slope: f32,
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            radius: 0.3,
            height: 1.8,
            step_height: 0.4,
            max_slope: 45.0,
        }
    }
}

impl Agent {
    /// The column of `worlds.csv` that is out of range, and its range.
    pub(crate) fn fault(&self) -> Option<(&'static str, String)> {
        let ranges = [
            ("agent_radius", self.radius, 0.05, 10.0, "metres"),
            ("agent_height", self.height, 0.1, 20.0, "metres"),
            (
                "step_height",
                self.step_height,
                0.0,
                self.height * 0.75,
                "metres, which is 3/4 of agent_height",
            ),
            ("max_slope", self.max_slope, 0.0, 80.0, "degrees"),
        ];
        let mut faults =
            (ranges.into_iter()).filter(|&(_, value, low, high, _)| !(low..=high).contains(&value));
        let (column, value, low, high, unit) = faults.next()?;
        Some((
            column,
            format!("it is {value}, and must be from {low} to {high} {unit}"),
        ))
    }
}
