-- A box is a JSON list of x, y, width and height, in shares of the frame, and perhaps a score.
create table detections (
    image integer primary key references images,
    detector text not null,  -- the name of its file
    found text,  -- JSON: what it found, or null if it failed
    kept text,  -- JSON: the frame's boxes, after motion and scenery
    scenery text not null default '[]',  -- JSON: the boxes that were dropped as that
    stale integer not null default 0  -- 1: other frames have news; 2: its label has
);
create index stale_detections on detections (image) where stale;
-- The boxes of an image's current prediction, the best first.
create table observations (
    id integer primary key,
    image integer not null references images,
    box text not null,
    species text not null,
    confidence real,
    source text not null
);
create index observations_by_image on observations (image);
create index observations_by_species on observations (species);
create table crops (
    id integer primary key,
    image integer not null references images,
    box text not null,
    jpeg blob not null,
    crc32 integer not null,
    unique (image, box)
);
create table crop_embeddings (
    crop integer not null references crops on delete cascade,
    model text not null references models,
    vector blob not null,
    primary key (crop, model)
);
-- The first prediction came from the detector alone.
alter table predictions add column first_without_head integer not null default 0;
alter table labels add column boxes text;  -- JSON; null leaves them to the detector
alter table waiting add column boxes text not null default '{}';  -- JSON, by species
-- Null in older rows, which are of the image's first prediction.
alter table alerts add column species text;
alter table alerts add column confidence real;
-- A station that knew one species gave its name to every image. Those are made again.
update predictions set head = 0 where confidence is null and species != 'unknown';
