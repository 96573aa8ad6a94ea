"""The database's format. A released migration never changes: add the next one below it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database, Migrations


def format_1(db: "Database") -> None:
    db.executescript("""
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

        pragma user_version = 1;
    """)


def format_2(db: "Database") -> None:
    for statement in (
        "alter table predictions add column novel integer",
        "drop index images_by_event",
        "create index images_by_event on images (event, moment)",
        # Part of the random sample that accuracy is judged on.
        "alter table images add column drawn integer not null default 0",
        # A head is fitted from the labels whenever it is needed, and the row only numbers it. With
        # none left, every current prediction is made again, with a calibrated confidence.
        "delete from heads",
        "alter table heads drop column species",
        "alter table heads drop column weight",
        "alter table heads drop column bias",
        "pragma user_version = 2",
    ):
        db.execute(statement)


def format_3(db: "Database") -> None:
    for statement in (
        # The station that adapted it, if that was another. Its round is then null.
        "alter table models add column origin text",
        "create table fleet_heads (model text primary key references models, head blob not null)",
        """
        create table outbox (
            id integer primary key autoincrement,
            model text not null unique references models,
            revision integer not null,
            key text not null,
            manifest text not null,  -- JSON
            head blob,
            fleet_head blob,
            sent integer not null
        )
        """,
        "pragma user_version = 3",
    ):
        db.execute(statement)


def format_4(db: "Database") -> None:
    for statement in (
        # A machine's label is current only where the image has no ranger's.
        "alter table labels add column machine integer not null default 0",
        "alter table labels add column count integer",
        "alter table labels add column confidence real",
        "alter table waiting add column machine integer not null default 0",
        "alter table waiting add column counts text not null default '{}'",  # JSON, by species
        "alter table waiting add column confidence real",
        "alter table waiting add column taken text not null default ''",  # unless any time will do
        "alter table cameras add column site text",
        "alter table cameras add column latitude real",
        "alter table cameras add column longitude real",
        "alter table cameras add column timezone text",
        "alter table cameras add column start text",  # on the camera's clock, like the next
        "alter table cameras add column finish text",
        "create table species (name text primary key, scientific_name text not null)",
        # Each of a clip's sampled frames is an image. Its file's row names the first.
        """
        create table clips (
            id integer primary key,
            sha256 text not null unique,
            frame_rate real not null
        )
        """,
        "alter table images add column clip integer references clips",
        "alter table images add column clip_frame integer",
        "create index images_by_clip on images (clip) where clip is not null",
        # A sent one stays, so that its event and its quiet period get no other.
        """
        create table alerts (
            id integer primary key autoincrement,
            rule integer not null,
            image integer not null references images,
            state text not null default 'waiting'  -- 'sent', or 'dropped'
        )
        """,
        "create index alerts_by_image on alerts (image)",
        "create index waiting_alerts on alerts (rule) where state = 'waiting'",
        "pragma user_version = 4",
    ):
        db.execute(statement)


def format_5(db: "Database") -> None:
    for statement in (
        # What the file says, where captured_at has been corrected.
        "alter table images add column camera_time text",
        # Seconds to add to the times of images that are yet to come.
        "alter table cameras add column clock_shift integer not null default 0",
        # It has no small copy now, and no embedding.
        "alter table images add column evicted integer not null default 0",
        "alter table copies add column crc32 integer",
        "create index predictions_by_species on predictions (species)",
        "create index predictions_by_confidence on predictions (coalesce(confidence, 0))",
        "create index novel_predictions on predictions (head) where novel",
        "pragma user_version = 5",
    ):
        db.execute(statement)


def format_6(db: "Database") -> None:
    revision = "coalesce((select value + 0 from facts where name = 'label_revision'), 0)"
    for statement in (
        # The image has no small copy, so its prediction is never made again.
        "alter table predictions add column fixed integer not null default 0",
        f"update predictions set fixed = 1, head = 0 where head = {2**62}",
        "drop index predictions_by_head",
        "create index predictions_by_head on predictions (head) where not fixed",
        "create index fixed_predictions on predictions (image) where fixed",
        # One version replaces both the labels' revision and the heads' ids. It starts so that the
        # predictions and the outbox's heads that were up to date still are.
        f"""
        insert or replace into facts values ('head_version', coalesce(
            (select id from heads where revision = {revision}
                and model = (select serving from decisions order by id desc limit 1)),
            (select max(head) + 1 from predictions), 1
        ))
        """,
        f"""
        update outbox set revision =
            (revision = {revision}) * (select value from facts where name = 'head_version')
        """,
        "delete from facts where name = 'label_revision'",
        "drop table heads",
        # timm builds the two backbones that there were, and their weights keep their names.
        *(
            f"""
            update facts set value = json_set(
                json_remove(value, '$.frozen_stages'), '$.timm_model', '{timm_model}',
                '$.first_trained', '{first_trained}', '$.torchvision_names', json('true')
            ) where name = 'manifest' and json_extract(value, '$.architecture') = '{architecture}'
            """
            for architecture, timm_model, first_trained in (
                ("mobilenet_v2", "mobilenetv2_100", "blocks.5"),
                ("resnet18", "resnet18", "layer4"),
            )
        ),
        "pragma user_version = 6",
    ):
        db.execute(statement)


def format_7(db: "Database") -> None:
    # A box is a JSON list of x, y, width and height, in shares of the frame, and perhaps a score.
    for statement in (
        """
        create table detections (
            image integer primary key references images,
            detector text not null,  -- the name of its file
            found text,  -- JSON: what it found, or null if it failed
            kept text,  -- JSON: the frame's boxes, after motion and scenery
            scenery text not null default '[]',  -- JSON: the boxes that were dropped as that
            stale integer not null default 0  -- 1: other frames have news; 2: its label has
        )
        """,
        "create index stale_detections on detections (image) where stale",
        # The boxes of an image's current prediction, the best first.
        """
        create table observations (
            id integer primary key,
            image integer not null references images,
            box text not null,
            species text not null,
            confidence real,
            source text not null
        )
        """,
        "create index observations_by_image on observations (image)",
        "create index observations_by_species on observations (species)",
        """
        create table crops (
            id integer primary key,
            image integer not null references images,
            box text not null,
            jpeg blob not null,
            crc32 integer not null,
            unique (image, box)
        )
        """,
        """
        create table crop_embeddings (
            crop integer not null references crops on delete cascade,
            model text not null references models,
            vector blob not null,
            primary key (crop, model)
        )
        """,
        # The first prediction came from the detector alone.
        "alter table predictions add column first_without_head integer not null default 0",
        "alter table labels add column boxes text",  # JSON; null leaves them to the detector
        "alter table waiting add column boxes text not null default '{}'",  # JSON, by species
        # Null in older rows, which are of the image's first prediction.
        "alter table alerts add column species text",
        "alter table alerts add column confidence real",
        # A station that knew one species gave its name to every image. Those are made again.
        "update predictions set head = 0 where confidence is null and species != 'unknown'",
        "pragma user_version = 7",
    ):
        db.execute(statement)


def format_8(db: "Database") -> None:
    for statement in (
        # The teacher has seen the image, with its present boxes.
        "alter table predictions add column looked integer not null default 0",
        """
        create index unlooked_predictions on predictions (coalesce(confidence, 0))
        where not looked and not fixed
        """,
        # The teacher's head names another species than the backbone's does.
        "alter table predictions add column disputed integer not null default 0",
        "create index disputed_predictions on predictions (image) where disputed",
        # Whether the people detector found a person, or null until it has checked.
        "alter table predictions add column person integer",
        "create index possible_people on predictions (person) where person is not 0 and not fixed",
        "alter table detections add column checked text",  # JSON: what the people detector found
        # The model that gave a machine label.
        "alter table labels add column model text",
        "alter table waiting add column model text",
        "update predictions set head = 0 where novel",  # which is now judged on the crop
        "pragma user_version = 8",
    ):
        db.execute(statement)


def format_9(db: "Database") -> None:
    for statement in (
        # The columns are the fields of formats/deployments.py.
        """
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
        )
        """,
        """
        insert into deployments
            (id, state, camera, site, found_in, latitude, longitude, timezone, start, finish)
        select id, 'found', id, site, folder, latitude, longitude, timezone,
            replace(start, 'T00:00:00', ''), replace(finish, 'T23:59:59', '')
        from cameras
        """,
        "create index deployments_by_camera on deployments (camera)",
        "create table clocks (camera integer primary key, shift integer not null, since text)",
        "insert into clocks select id, clock_shift, null from cameras where clock_shift",
        """
        create table cards (
            id integer primary key,
            root text not null,
            folder text not null,
            body text,
            model text not null default '',
            serial text not null default '',
            compared integer not null default 0  -- its images, when its scene was last compared
        )
        """,
        """
        insert into cards (id, root, folder, body, compared)
        select cameras.id, min(images.folder), cameras.folder,
            iif(min(clip is not null), null, body), count(*)
        from cameras join images on camera = cameras.id group by cameras.id
        """,
        "create index cards_by_folder on cards (folder)",
        "alter table images add column deployment integer references deployments",
        "alter table images add column card integer references cards",
        "alter table images add column dated_by_name integer not null default 0",
        "update images set deployment = camera, card = camera",
        "drop index images_by_moment",
        "alter table images drop column camera",
        "drop table cameras",
        "create index images_by_moment on images (deployment, moment)",
        "create index images_by_deployment on images (deployment)",
        "create index images_by_card on images (card, moment)",
        """
        create table deployment_changes (
            id integer primary key autoincrement,
            made_at text not null,
            description text not null,
            before text not null default '{}',  -- JSON: the rows that it changed, or null if new
            undone_at text
        )
        """,
        # Where an image was before that change.
        """
        create table moves (
            change integer not null references deployment_changes on delete cascade,
            image integer not null,
            deployment integer not null,
            event integer not null,
            primary key (change, image)
        ) without rowid
        """,
        # Other files with the same picture, as when a program has written keywords into one.
        "create table hashes (sha256 text primary key, image integer not null references images)",
        "alter table labels add column tags text",  # JSON: a list of counts with their tags
        "alter table waiting add column tags text not null default '{}'",  # the same, by species
        # The names of whole groups, which a machine gives where it cannot name a species.
        "create table coarse_names (name text primary key)",
        """
        insert into coarse_names select distinct species from labels where machine and (
            species glob '* family' or species glob '* species' or species glob '* order'
            or species glob '*mammal'
        )
        """,
        "update facts set value = value + 1 where name = 'head_version' and changes()",
        """
        create table renames (
            change integer primary key references changes,
            old text not null,
            new text not null,
            scientific_name text,  -- the old name's
            before text not null  -- JSON: the rows that had the old name, by table and column
        )
        """,
        # The page's name for an answer, so that one which is sent again is saved once.
        "alter table changes add column answer text",
        "create unique index changes_by_answer on changes (answer) where answer is not null",
        # Each image's latest undo, numbered with the labels, so that sync finds it among them.
        "create table undone (image integer primary key references images, place integer not null)",
        "create index undone_by_place on undone (place)",
        "create index images_by_time on images (moment)",
        "pragma user_version = 9",
    ):
        db.execute(statement)


def format_10(db: "Database") -> None:
    # Accuracy is about species. Counting the detector's `empty` but not its `animal` would bias it.
    mark = """
        update images set checkable = (
            select not first_without_head and first_species not in ('unknown', 'animal')
            from predictions where image = images.id
        )
    """
    for statement in (
        # A label can check its first prediction. It is here so that one index counts a season.
        "alter table images add column checkable integer",
        mark,
        "create index checkable_images on images (event, checkable) where checkable",
        *(
            f"""
            create trigger {name} after {change} on predictions
            begin {mark} where id = new.image; end
            """
            for name, change in (("predicted", "insert"), ("renamed", "update of first_species"))
        ),
        "pragma user_version = 10",
    ):
        db.execute(statement)


FORMATS = (
    *(format_1, format_2, format_3, format_4, format_5),
    *(format_6, format_7, format_8, format_9, format_10),
)
VERSION = len(FORMATS)


def migrations() -> "Migrations":
    """sqlite-utils brings numpy with it, so only a command that migrates waits for it."""
    from sqlite_utils import Migrations

    steps = Migrations("station")
    for each in FORMATS:
        steps()(each)
    return steps
