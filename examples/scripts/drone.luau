-- A drone that patrols round the spawn point, and repairs the ships that it passes.

local CORNERS = { { x = -4, z = -4 }, { x = 4, z = -4 }, { x = 4, z = 4 }, { x = -4, z = 4 } }
local PAUSE_SECONDS = 1
local REPAIR_RADIUS, REPAIR_HP, FULL_HP = 6, 5, 100

local function drone(): Id
	return world.spawned().drone
end

local function fly()
	local spawn, corner = world.map().spawn, CORNERS[saved.get("corner") or 1] or CORNERS[1]
	world.move(drone(), { x = spawn.x + corner.x, z = spawn.z + corner.z })
end

-- This also runs after a reload and for each new version. The key finds the drone that is there.
on.start(function()
	world.spawn("drone", {
		Name = { name = "Repair drone" },
		Position = world.map().spawn,
		Speed = { value = 3 },
	})
	timer.every("repair", 1)
	if not timer.left("fly") then
		fly()
	end
end)

-- A corner that cannot be reached ends the walk too, and is skipped.
on.arrive(function(entity)
	if entity == drone() then
		saved.set("corner", (saved.get("corner") or 1) % #CORNERS + 1)
		timer.after("fly", PAUSE_SECONDS)
	end
end)

on.timer("fly", fly)

on.timer("repair", function()
	local here = world.get(drone(), "Position") :: Point
	for _, ship in world.nearby(here, REPAIR_RADIUS, "Hull") do
		local hull = world.get(ship, "Hull")
		if hull and hull.hp < FULL_HP and world.is_player(ship) then
			world.set(ship, "Hull", { hp = math.min(hull.hp + REPAIR_HP, FULL_HP) })
		end
	end
end)
