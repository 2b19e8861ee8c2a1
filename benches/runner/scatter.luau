-- Spreads arriving players evenly over the map. Each step of this sequence lands far from the
-- earlier ones, so even the first few players are a fair sample of the whole.

local PLASTIC_RATIO = 1.324717957
local arrivals = 0

on.join(function(player)
	arrivals += 1
	local map = world.map()
	local x, z = (0.5 + arrivals / PLASTIC_RATIO) % 1, (0.5 + arrivals / PLASTIC_RATIO ^ 2) % 1
	world.teleport(player, { x = 1 + x * (map.width - 2), z = 1 + z * (map.height - 2) })
end)
