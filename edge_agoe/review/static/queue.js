// Asking the station for work. It gives each open page other events.

import { randomName } from "./answers.js";
import { aim } from "./goal.js";
import { load, plural, rest, stored } from "./page.js";
import { rangerName } from "./settings.js";

const page = stored(sessionStorage, "page", randomName());
page.set(page.get());

export class Queue {
  skipped = [];

  constructor(path) {
    this.path = path;
  }

  // `holding` is what this page still has on its screen.
  question(holding = []) {
    return [this.path, { page: page.get(), ranger: rangerName(), aim: aim(), skipped: this.skipped, holding }];
  }

  next() {
    return load(...this.question());
  }

  end(sentence, { others, hidden, unchecked }) {
    rest(
      sentence,
      this.skipped.splice(0).length && "Those that you skipped come back with the next look.",
      others.length && `The rest are with ${others.join(" and ")}.`,
      aboutHidden(hidden),
      hidden && "If the station is wrong about them, the command `edge-agoe label` can correct it.",
      unchecked && `${plural(unchecked, "image")} must first be checked for people.`,
    );
  }
}

export const aboutHidden = (count) => count && `${plural(count, "event")} hidden for showing people.`;
