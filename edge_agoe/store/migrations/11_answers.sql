-- What the second look has done is evidence, and so belongs to the image.
alter table images add column second_look_done integer not null default 0;
alter table images add column person integer;  -- null until the people detector has checked
-- A labelled image used not to be checked for people.
update images set (second_look_done, person) = (
    select looked and (person is not null or image not in (select image from labels)), person
    from predictions where image = images.id
) where id in (select image from predictions);
create index awaiting_second_look on images (id)
where not second_look_done and not evicted and failure is null;
create index unchecked_images on images (id)
where person is null and not evicted and failure is null;
create index images_with_people on images (event) where person;
create index evicted_images on images (id) where evicted;
drop index unlooked_predictions;
drop index possible_people;
drop index fixed_predictions;
drop index predictions_by_head;
drop index novel_predictions;
alter table predictions drop column looked;
alter table predictions drop column person;
alter table predictions drop column fixed;

-- An answer is current if this is the heads' version. A change to its evidence sets it to 0.
alter table predictions rename column head to version;
update predictions set version = 0;
create index predictions_by_version on predictions (version);
create index novel_predictions on predictions (image) where novel;
delete from facts where name in ('minor_head_versions', 'head_drift');
update facts set name = 'frames_since_round' where name = 'untaught';

-- A digest of all that the frame's boxes were last derived from.
alter table detections add column inputs text;
create index new_detections on detections (image) where stale = 2;
-- Frames of one second are in the order of their names, whichever came first.
drop index images_by_event;
create index images_by_event on images (event, moment, file);
-- What other frames are compared with, once an image's small copy is evicted.
create table thumbnails (image integer primary key references images, png blob not null);

-- Recent images with an answer that the rules for alerts have yet to see.
create table alert_candidates (image integer primary key references images);
update alerts set (species, confidence) = (
    select first_species, first_confidence from predictions where image = alerts.image
) where species is null;
