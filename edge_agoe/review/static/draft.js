// An event's labels as the ranger is shaping them. The screen is drawn from this, and this is saved.

import { EMPTY, describe } from "./page.js";

const named = (species, { count = null, tags = {} } = {}) => (species === EMPTY ? { species, count: null, tags: {} } : { species, count, tags });
const isEmpty = ({ seen }) => seen[0]?.species === EMPTY;

export class Draft {
  // A frame's `seen` is empty until it has a name. "animal" and "mammal" are no answers.
  constructor(frames) {
    this.frames = frames.map((frame) => ({
      ...frame,
      seen: frame.said
        .filter(({ vague }) => !vague)
        .map(({ species, count, tags: { identified_by: _, ...tags } }) => ({ species, count, tags })),
      boxes: frame.said.flatMap(({ species, boxes }) => boxes.map((box) => ({ species, edges: box.slice(0, 4) }))),
      redrawn: false,
      own: false, // named by itself, so a choice for the whole event passes over it
    }));
    this.unifyGuesses();
  }

  // After an undo: the guesses from before that answer, which has swayed the station since, and its details.
  static resumed(frames, undone) {
    const earlier = new Map(undone?.frames.map((frame) => [frame.sha256, frame]));
    const draft = new Draft(frames.map((frame) => (frame.version ? frame : { ...frame, said: earlier.get(frame.sha256)?.said ?? frame.said })));
    for (const frame of draft.frames.filter(({ version }) => !version)) {
      frame.details = earlier.get(frame.sha256)?.seen[0];
      if (frame.details && frame.seen.length) frame.seen[0] = named(frame.seen[0].species, frame.details);
    }
    return draft;
  }

  // Frames that disagree on which animal it is are far more often wrong than a second animal.
  unifyGuesses() {
    const guesses = this.frames.filter((frame) => !frame.version && frame.seen.length < 2 && !isEmpty(frame));
    const votes = new Map();
    for (const { seen: [guess], said: [first] } of guesses) {
      if (guess) votes.set(guess.species, (votes.get(guess.species) ?? 0) + (first.confidence ?? 1));
    }
    const [winner] = [...votes].sort((a, b) => b[1] - a[1])[0] ?? [];
    for (const frame of winner ? guesses : []) frame.seen = [{ ...named(winner), ...frame.seen[0], species: winner }];
  }

  get isComplete() {
    return this.frames.every(({ seen }) => seen.length);
  }

  // `place` is one frame's, or null for the whole event, whose empty frames stay empty.
  choose(species, place = null, isSecond = false) {
    let frames = this.scope(place);
    if (place === null && frames.some(({ own }) => !own)) frames = frames.filter(({ own }) => !own);
    if (species !== EMPTY && !frames.every(isEmpty)) frames = frames.filter((frame) => !isEmpty(frame));
    for (const frame of frames) {
      const animals = isEmpty(frame) || species === EMPTY ? [] : frame.seen;
      const same = animals.find((each) => each.species === species);
      // A correction keeps the count and the tags of the only species that there was.
      const corrected = { ...(animals.length === 1 ? animals[0] : named(species, frame.details)), species };
      frame.seen = isSecond ? [...animals, ...(same ? [] : [named(species)])] : [same ?? corrected];
      frame.own ||= place !== null;
    }
  }

  // A frame that is not empty after all shows what the event's other frames do, with their count and tags.
  toggleEmpty(place) {
    const frame = this.frames[place];
    const other = this.frames.find((each) => each.seen.length && !isEmpty(each));
    frame.seen = isEmpty(frame) ? (other?.seen ?? []).map((each) => named(each.species, each)) : [named(EMPTY)];
    frame.own = false;
  }

  scope(place) {
    return place === null ? this.frames : [this.frames[place]];
  }

  entries(species, place) {
    return this.scope(place).flatMap(({ seen }) => seen.filter((each) => each.species === species));
  }

  species(place) {
    return [...new Set(this.scope(place).flatMap(({ seen }) => seen.map(({ species }) => species)))];
  }

  remove(species, place) {
    for (const frame of this.scope(place)) frame.seen = frame.seen.filter((each) => each.species !== species);
  }

  // 0 is for not counted.
  count(species, place) {
    return Math.max(0, ...this.entries(species, place).map(({ count }) => count ?? 0));
  }

  // The most in one frame, which stand for the count while there is none.
  boxed(species, place) {
    const among = (frame) => this.boxes(this.frames.indexOf(frame)).filter((box) => box.species === species).length;
    return Math.max(0, ...this.scope(place).map(among));
  }

  setCount(species, count, place) {
    for (const each of this.entries(species, place)) each.count = count || null;
  }

  tags(species, place) {
    return Object.assign({}, ...this.entries(species, place).map(({ tags }) => tags));
  }

  setTag(species, name, value, place) {
    for (const each of this.entries(species, place)) each.tags = { ...each.tags, [name]: value };
  }

  // A box whose species is not among the frame's has the first of them.
  boxes(place) {
    const frame = this.frames[place];
    const names = frame.seen.map(({ species }) => species);
    for (const box of frame.boxes) if (names.length && !names.includes(box.species)) box.species = names[0];
    return isEmpty(frame) ? [] : frame.boxes;
  }

  // It takes the frame's last species. A frame that has a box is not empty.
  addBox(edges, place) {
    const frame = this.frames[place];
    if (isEmpty(frame)) {
      this.toggleEmpty(place);
      frame.boxes = [];
    }
    frame.boxes.push({ species: frame.seen.at(-1)?.species, edges });
    frame.redrawn = true;
  }

  dropBox(box, place) {
    const frame = this.frames[place];
    Object.assign(frame, { boxes: frame.boxes.filter((each) => each !== box), redrawn: true });
  }

  // Gives it the next of the frame's species.
  renameBox(box, place) {
    const names = this.frames[place].seen.map(({ species }) => species);
    if (names.length < 2) return;
    box.species = names[(names.indexOf(box.species) + 1) % names.length];
    this.frames[place].redrawn = true;
  }

  summary() {
    const sizes = new Map();
    for (const { seen } of this.frames) sizes.set(describe(seen) || "?", (sizes.get(describe(seen) || "?") ?? 0) + 1);
    return [...sizes].map(([text, size]) => (sizes.size > 1 ? `${text} (${size})` : text)).join(", ");
  }

  // Boxes are the ranger's only where they were redrawn, or where they tell two species apart.
  answer() {
    const answers = this.frames.map(({ sha256, version, seen, redrawn }, place) => {
      const edgesOf = ({ species }) => this.boxes(place).flatMap((box) => (box.species === species ? [box.edges] : []));
      const boxed = (each) => (redrawn || (seen.length > 1 && edgesOf(each).length) ? { ...each, boxes: edgesOf(each) } : each);
      return [sha256, { version, seen: seen.map(boxed) }];
    });
    return Object.fromEntries(answers);
  }
}
