-- Every minute a bonus is on offer for twenty seconds. Each player who says "bonus" is paid once.

local EVERY_SECONDS, OPEN_SECONDS = 60, 20
local CREDITS = 25
local OFFER = `Say "bonus" now for {CREDITS} credits!`

on.start(function()
	timer.every("open", EVERY_SECONDS)
end)

-- `paid` exists only while the offer does. It is saved with the wallets, so a crash pays nobody twice.
on.timer("open", function()
	saved.set("paid", {})
	timer.after("close", OPEN_SECONDS)
	rpc.send_all("Say", { text = OFFER })
end)

on.timer("close", function()
	saved.set("paid", nil)
	rpc.send_all("Say", { text = "The bonus is over." })
end)

on.join(function(player, cause)
	if (cause == "first" or cause == "entered") and saved.get("paid") then
		rpc.send(player, "Say", { text = OFFER })
	end
end)

on.call("Say", function(player, said)
	if said.text:lower() ~= "bonus" then
		return
	end
	local paid, wallet = saved.get("paid"), world.get(player, "Wallet")
	if not paid or paid[player] or not wallet then
		return
	end
	paid[player] = true
	saved.set("paid", paid)
	world.set(player, "Wallet", { credits = wallet.credits + CREDITS })
	rpc.send_durable(player, "Say", { text = `You got {CREDITS} credits.` })
end)
