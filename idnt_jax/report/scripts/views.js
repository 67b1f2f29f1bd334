// One view at a time, named by the address, so that Back and a reload work. The address is "#/id":
// at "#id" the browser would itself move the focus and scroll.
import { find, findAll } from "./dom.js";

/** `openers` has a function for each view that the script draws. It gets the link's parameters.
 * Returns a function that draws the open view again. */
export function startViews(openers) {
  const sections = findAll("main > section");
  const show = (event) => {
    const [name, query] = location.hash.slice(2).split("?");
    const current = sections.find((section) => section.id === name) ?? sections[0];
    for (const section of sections) {
      section.hidden = section !== current;
      find(`nav a[href="#/${section.id}"]`).ariaCurrent = section.hidden ? null : "page";
    }
    if (event) current.focus({ preventScroll: true });
    globalThis.scrollTo(0, 0);
    openers[current.id]?.(new URLSearchParams(query));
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
