-- The columns are the fields of formats/deployments.py.
create table deployments (
    id integer primary key autoincrement,
    state text not null,
    name text,  -- null unless a user gave it
    camera integer not null,
    camera_name text,
    serial text,
    model text,
    site text,
    folder text,
    found_in text not null default '',
    latitude real,
    longitude real,
    timezone text,
    start text,
    finish text,
    downtime text not null default '[]',  -- JSON, like the next
    details text not null default '{}',
    suggestion integer
);
insert into deployments
    (id, state, camera, site, found_in, latitude, longitude, timezone, start, finish)
select id, 'found', id, site, folder, latitude, longitude, timezone,
    replace(start, 'T00:00:00', ''), replace(finish, 'T23:59:59', '')
from cameras;
create index deployments_by_camera on deployments (camera);
create table clocks (camera integer primary key, shift integer not null, since text);
insert into clocks select id, clock_shift, null from cameras where clock_shift;
create table cards (
    id integer primary key,
    root text not null,
    folder text not null,
    body text,
    model text not null default '',
    serial text not null default '',
    compared integer not null default 0  -- its images, when its scene was last compared
);
insert into cards (id, root, folder, body, compared)
select cameras.id, min(images.folder), cameras.folder,
    iif(min(clip is not null), null, body), count(*)
from cameras join images on camera = cameras.id group by cameras.id;
create index cards_by_folder on cards (folder);
alter table images add column deployment integer references deployments;
alter table images add column card integer references cards;
alter table images add column dated_by_name integer not null default 0;
update images set deployment = camera, card = camera;
drop index images_by_moment;
alter table images drop column camera;
drop table cameras;
create index images_by_moment on images (deployment, moment);
create index images_by_deployment on images (deployment);
create index images_by_card on images (card, moment);
create table deployment_changes (
    id integer primary key autoincrement,
    made_at text not null,
    description text not null,
    before text not null default '{}',  -- JSON: the rows that it changed, or null if new
    undone_at text
);
-- Where an image was before that change.
create table moves (
    change integer not null references deployment_changes on delete cascade,
    image integer not null,
    deployment integer not null,
    event integer not null,
    primary key (change, image)
) without rowid;
-- Other files with the same picture, as when a program has written keywords into one.
create table hashes (sha256 text primary key, image integer not null references images);
alter table labels add column tags text;  -- JSON: a list of counts with their tags
alter table waiting add column tags text not null default '{}';  -- the same, by species
-- The names of whole groups, which a machine gives where it cannot name a species.
create table coarse_names (name text primary key);
insert into coarse_names select distinct species from labels where machine and (
    species glob '* family' or species glob '* species' or species glob '* order'
    or species glob '*mammal'
);
update facts set value = value + 1 where name = 'head_version' and changes();
create table renames (
    change integer primary key references changes,
    old text not null,
    new text not null,
    scientific_name text,  -- the old name's
    before text not null  -- JSON: the rows that had the old name, by table and column
);
-- The page's name for an answer, so that one which is sent again is saved once.
alter table changes add column answer text;
create unique index changes_by_answer on changes (answer) where answer is not null;
-- Each image's latest undo, numbered with the labels, so that sync finds it among them.
create table undone (image integer primary key references images, place integer not null);
create index undone_by_place on undone (place);
create index images_by_time on images (moment);
