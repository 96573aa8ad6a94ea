// An event's labels as the ranger is shaping them. It starts from the station's guesses.

import { ANIMAL, EMPTY, describe } from "./page.js";

export class Draft {
  constructor(frames) {
    this.frames = frames.map(({ sha256, said }) => ({
      sha256,
      // "animal" is no answer, so it is left for the ranger to name.
      seen: said
        .filter(({ species, source }) => species !== ANIMAL || source === "ranger")
        .map(({ species, count }) => ({ species, count })),
      boxes: said.flatMap(({ species, boxes }) => boxes.map((box) => ({ species, edges: box.slice(0, 4) }))),
      redrawn: false,
      own: false, // set by itself, so a choice for the whole event passes over it
      count: null, // for a species that has not been chosen yet
      tags: said.at(-1)?.source === "ranger" ? said.at(-1).tags : {}, // of the species that was chosen last
      typed: {}, // those that the ranger has changed
    }));
    this.unifyGuesses(frames);
  }

  // Frames that disagree on which animal it is are far more often wrong than a second animal.
  unifyGuesses(frames) {
    const isGuess = ({ said: [first, second] }) =>
      first?.source === "prediction" && !second && ![EMPTY, ANIMAL].includes(first.species);
    const votes = new Map();
    for (const { said: [guess] } of frames.filter(isGuess)) {
      votes.set(guess.species, (votes.get(guess.species) ?? 0) + (guess.confidence ?? 1));
    }
    const [winner] = [...votes].sort((a, b) => b[1] - a[1])[0] ?? [];
    frames.forEach((frame, place) => {
      if (isGuess(frame)) this.frames[place].seen[0].species = winner;
    });
  }

  get isComplete() {
    return this.frames.every(({ seen }) => seen.length);
  }

  // `place` is one frame's, or null for the whole event.
  choose(species, place, isSecond) {
    // Where the detector has found the animal, the frames in which it found none stay empty.
    const isBlank = ({ seen, boxes }) => seen[0]?.species === EMPTY && !boxes.length;
    const scope = this.scope(place);
    const isFound = scope.some((frame) => frame.boxes.length);
    for (const frame of scope.filter((frame) => !(isFound && isBlank(frame)))) {
      const others = frame.seen.filter((each) => each.species !== species && each.species !== EMPTY);
      if (!isSecond || species === EMPTY) {
        const count = species === EMPTY ? null : (frame.count ?? frame.seen[0]?.count ?? null);
        frame.seen = [{ species, count }];
      } else if (others.length || place !== null) {
        if (others.length) others.at(-1).tags = frame.typed;
        frame.seen = [...others, { species, count: null }];
        Object.assign(frame, { count: null, tags: {}, typed: {} });
      }
      frame.own ||= place !== null;
    }
  }

  // A box whose species is not among the frame's has the first of them.
  boxes(place) {
    const { seen, boxes } = this.frames[place];
    const names = seen.map(({ species }) => species);
    if (names[0] === EMPTY) return [];
    for (const box of boxes) if (names.length && !names.includes(box.species)) box.species = names[0];
    return boxes;
  }

  // It takes the species that was chosen last. A frame that has a box is not empty.
  addBox(edges, place) {
    const frame = this.frames[place];
    if (frame.seen[0]?.species === EMPTY) {
      const named = this.frames.find(({ seen }) => seen.length && seen[0].species !== EMPTY);
      Object.assign(frame, { seen: named ? [{ species: named.seen[0].species, count: null }] : [], boxes: [] });
    }
    frame.boxes.push({ species: frame.seen.at(-1)?.species ?? ANIMAL, edges });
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

  // Of the species that was chosen last. 0 is for not counted. A ranger's count wins over the boxes.
  count(place) {
    const frames = this.scope(place);
    const given = Math.max(0, ...frames.map((frame) => frame.count ?? frame.seen.at(-1)?.count ?? 0));
    const boxed = (frame) =>
      this.boxes(this.frames.indexOf(frame)).filter(({ species }) => species === (frame.seen.at(-1) ?? { species }).species);
    return given || Math.max(0, ...frames.map((frame) => boxed(frame).length));
  }

  setCount(count, place) {
    for (const frame of this.scope(place)) {
      const last = frame.seen.at(-1);
      frame.count = count || null;
      if (last && last.species !== EMPTY) last.count = frame.count;
    }
  }

  tags(place) {
    return Object.assign({}, ...this.scope(place).flatMap(({ tags, typed }) => [tags, typed]));
  }

  setTag(name, value, place) {
    for (const frame of this.scope(place)) frame.typed = { ...frame.typed, [name]: value };
  }

  scope(place) {
    if (place !== null) return [this.frames[place]];
    const free = this.frames.filter(({ own }) => !own);
    return free.length ? free : this.frames;
  }

  summary() {
    const sizes = new Map();
    for (const { seen } of this.frames) sizes.set(describe(seen), (sizes.get(describe(seen)) ?? 0) + 1);
    return [...sizes].map(([text, size]) => (sizes.size > 1 ? `${text} (${size})` : text)).join(", ");
  }

  // Boxes are the ranger's only where they were redrawn, or where they tell two species apart.
  answer() {
    const hasAnimal = this.frames.some(({ seen }) => seen[0].species !== EMPTY);
    const answers = this.frames.map(({ sha256, seen: named, redrawn, typed }, place) => {
      // What is typed for an event is about its animal, and not about its empty frames.
      const isBystander = named[0].species === EMPTY && !this.frames[place].own && hasAnimal;
      const seen = named.map((each) => (each === named.at(-1) && !isBystander ? { ...each, tags: typed } : each));
      const edgesOf = ({ species }) => this.boxes(place).flatMap((box) => (box.species === species ? [box.edges] : []));
      const isGiven = redrawn || (seen.length > 1 && seen.every((each) => edgesOf(each).length));
      return [sha256, isGiven ? seen.map((each) => ({ ...each, boxes: edgesOf(each) })) : seen];
    });
    return Object.fromEntries(answers);
  }
}
