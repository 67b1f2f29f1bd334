// One view at a time, named by the address, so that Back and a reload work. The address is "#/id":
// at "#id" the browser would itself move the focus and scroll.
import { find, findAll } from "./dom.js";

/** `openers` has a function for each view that the script draws. It gets the link's parameters,
 * and what follows the view's name in "#/item/7". Returns a function that draws the view again. */
export function startViews(openers) {
  const sections = findAll("main > section");
  const places = new Map();
  let current;
  globalThis.history.scrollRestoration = "manual";
  const show = (event) => {
    const [path, query] = location.hash.slice(2).split("?");
    const [name, detail] = path.split("/");
    places.set(current, globalThis.scrollY);
    current = sections.find((section) => section.id === name) ?? sections[0];
    for (const section of sections) section.hidden = section !== current;
    for (const link of findAll("nav a")) {
      link.ariaCurrent = link.hash === `#/${current.id}`.replace(/item$/, "items") ? "page" : null;
    }
    if (event) current.focus({ preventScroll: true });
    openers[current.id]?.(new URLSearchParams(query), detail);
    // A list opens where it was left, unless a link asks for another.
    globalThis.scrollTo(0, query || current.matches(".desk") ? 0 : places.get(current) ?? 0);
    // The parameters are spent: coming Back must not undo what the user has done since.
    if (query) globalThis.history.replaceState(null, "", `#/${current.id}`);
  };
  addEventListener("hashchange", show);
  // The link to the open view changes no address, but should hand the keyboard back to the view.
  find("nav").addEventListener(
    "click",
    (event) => event.target.hash === location.hash && show(event),
  );
  show();
  return show;
}
