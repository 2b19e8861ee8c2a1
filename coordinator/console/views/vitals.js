// The charts that one world and the whole cluster have in common.

import { chart } from "../widgets/chart.js";
import { count, millis } from "../widgets/format.js";
import { AMBER, BLUE, GREEN } from "../widgets/palette.js";

export const playersChart = () => chart("Players", { format: count, floor: 3 });

export const PLAYER_SERIES = [{ key: "players", label: "Characters", colour: BLUE }];

export const commitChart = () => chart("Commit age", { format: millis, floor: 9 });

export const COMMIT_SERIES = [
  { key: "commitAge", label: "Unanswered for", colour: AMBER },
  { key: "lastCommit", label: "Last one took", colour: GREEN },
];
