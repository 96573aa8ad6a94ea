create table facts (name text primary key, value text not null);

create table cameras (
    id integer primary key,
    folder text not null,
    body text not null,
    unique (folder, body)
);

-- One row for each distinct picture, and one for each file that could not be read.
create table images (
    id integer primary key autoincrement,
    sha256 text unique,
    folder text not null,
    file text not null,
    arrived_at text not null,
    failure text,
    width integer,
    height integer,
    camera integer references cameras,
    captured_at text,
    moment real,  -- seconds: captured_at, or else the file's time
    event integer,
    trained integer not null default 0,  -- a round has taken a gradient on it
    check ((sha256 is null) = (failure is not null))
);
create index images_by_moment on images (camera, moment);
create index images_by_event on images (event);

-- Every path at which an image has been seen. A path's latest row is what it holds now.
create table files (
    id integer primary key autoincrement,
    path blob not null,
    name text not null,  -- the last part of the path, folded for matching
    depth integer not null,  -- how many parts lie inside the watched folder
    size integer not null,
    signature text not null,
    image integer not null references images on delete cascade
);
create index files_by_path on files (path);
create index files_by_name on files (name);
create index files_by_image on files (image);

create table copies (image integer primary key references images, jpeg blob not null);

create table models (
    id text primary key,
    onnx text not null,
    weights text not null,
    round integer references rounds,  -- null for the starting weights
    created_at text not null
);

create table embeddings (
    model text not null references models,
    image integer not null references images,
    vector blob not null,  -- little-endian float16
    primary key (model, image)
);

create table heads (
    id integer primary key autoincrement,
    model text not null references models,
    revision integer not null,  -- of the labels that it was fitted on
    species text not null,  -- a JSON list
    weight blob not null,  -- little-endian float32, features by species
    bias blob not null,
    unique (model, revision)
);

create table predictions (
    image integer primary key references images,
    first_species text not null,
    first_confidence real,
    first_model text not null references models,
    species text not null,
    confidence real,
    model text not null references models,
    head integer not null
);
create index predictions_by_head on predictions (head);

-- One command's labels, which are undone together.
create table changes (
    id integer primary key autoincrement,
    made_at text not null,
    source text not null,  -- 'ranger'
    description text not null,
    undone_at text
);

-- An image's current labels are those of the latest change to it that is not undone.
create table labels (
    id integer primary key autoincrement,
    change integer not null references changes,
    image integer not null references images,
    species text not null,
    current integer not null default 0,
    round integer references rounds,  -- the one that took it up
    unique (image, change, species)
);
create index labels_by_change on labels (change);
create index current_labels on labels (species) where current;

-- Labels whose image has not arrived.
create table waiting (
    id integer primary key,
    change integer not null references changes,
    name text not null,
    last_part text not null,  -- as files.name
    sha256 text not null,  -- empty unless known
    species text not null,  -- a JSON list
    after_file integer not null  -- only files seen later than this one can match
);

create table rounds (
    id integer primary key,
    finished_at text not null,
    labels integer not null,
    rollback integer not null,  -- the latest rollback or fallback before it, or 0
    failure text,
    loss real,
    learner_weights text,  -- a JSON list
    random_state text,  -- JSON, of numpy's PCG64
    checkpoint text
);

-- The latest row says which model serves.
create table decisions (
    id integer primary key autoincrement,
    made_at text not null,
    outcome text not null,
    serving text not null references models,
    candidate text references models,
    round integer not null,
    reason text not null,
    figures text not null  -- JSON
);
