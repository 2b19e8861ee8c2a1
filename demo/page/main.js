// The sample game's page: a title screen, and a flight for as long as its connection lasts.

import { Helm } from "./controls/helm.js";
import { listenToKeys } from "./controls/keyboard.js";
import { listenToTouch } from "./controls/touch.js";
import { element, onSubmit, show } from "./elements.js";
import { joinAsGuest, lastCallSign, reloadedCallSign, stayLoggedOut } from "./guest.js";
import { runAccount } from "./hud/account.js";
import { runChat } from "./hud/chat.js";
import { runFame } from "./hud/fame.js";
import { runInstruments } from "./hud/instruments.js";
import { runMarket } from "./hud/market.js";
import { runMenu } from "./hud/menu.js";
import { runNotices } from "./hud/notices.js";
import { Radar } from "./hud/radar.js";
import { runShop } from "./hud/shop.js";
import { runSocial } from "./hud/social.js";
import { runWallet } from "./hud/wallet.js";
import { joinAs } from "./pilot.js";
import { Camera } from "./scene/camera.js";
import { drawFlyPast } from "./scene/fly-past.js";
import { Scene } from "./scene/scene.js";
import { runSignIn, takeTokenFromAddress } from "./sign-in.js";
import { farewell, joinFailure } from "./wording.js";

const space = element("space", HTMLCanvasElement);
const callSign = element("call-sign", HTMLInputElement);
const playButton = element("play", HTMLButtonElement);
const signInButton = element("open-sign-in", HTMLButtonElement);
const deckHelp = element("deck-help", HTMLLIElement);
const camera = new Camera(space);

/** @type {(seconds: number) => void} */
let draw = drawTitle;

/** @param {number} seconds */
function drawTitle(seconds) {
  drawFlyPast(camera, seconds);
}

/** @param {() => Promise<import("./pilot.js").Pilot>} join */
async function play(join) {
  playButton.disabled = signInButton.disabled = true;
  show("join-message", "Connecting…");
  try {
    const pilot = await join();
    const closed = await fly(pilot);
    show("join-message", (await pilot.farewell) ?? farewell(closed));
  } catch (error) {
    console.warn(error);
    show("join-message", joinFailure(error));
  }
  stayLoggedOut();
  playButton.disabled = signInButton.disabled = false;
  playButton.focus();
}

/**
 * Resolves to why the connection ended.
 * @param {import("./pilot.js").Pilot} pilot
 */
async function fly(pilot) {
  const { client } = pilot;
  const flight = new AbortController();
  const { signal } = flight;
  const helm = new Helm(client);
  const scene = new Scene(client, camera);
  const radar = new Radar(client);
  for (const surface of [camera, radar]) {
    const flyThere = (/** @type {PointerEvent} */ event) => {
      if (event.button !== 0) return;
      const point = surface.pointAt(event);
      helm.flyTo(point, event.shiftKey);
      scene.mark(point);
    };
    surface.canvas.addEventListener("pointerdown", flyThere, { signal });
  }
  listenToKeys(helm, signal);
  listenToTouch(helm, signal);
  for (const run of [runInstruments, runNotices, runChat, runMenu, runShop, runWallet, runFame]) run(client, signal);
  runMarket(client, signal);
  runAccount(pilot, signal);
  runSocial(client, signal);

  showScreen("hud");
  draw = (seconds) => {
    scene.draw(seconds);
    radar.draw();
    deckHelp.hidden = !client.view.mesh;
  };
  const closed = await client.closed;
  flight.abort();
  showScreen("title");
  draw = drawTitle;
  return closed;
}

/** @param {"title" | "hud"} id */
function showScreen(id) {
  for (const screen of document.querySelectorAll("main")) screen.hidden = screen.id !== id;
}

requestAnimationFrame(function frame(milliseconds) {
  requestAnimationFrame(frame);
  draw(milliseconds / 1000);
});

const playAsGuest = () => play(() => joinAsGuest(callSign.value));
onSubmit("join", playAsGuest);
runSignIn(play);
const [token, reloaded] = [takeTokenFromAddress(), reloadedCallSign()];
callSign.value = reloaded ?? lastCallSign();
if (token) play(() => joinAs({ token }));
else if (reloaded) playAsGuest();
