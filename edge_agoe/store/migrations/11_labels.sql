-- The row was not given. It is a given label under a new name, or with a finer species.
alter table labels add column derived integer not null default 0;
update labels set derived = 1 where change in (select change from renames);
delete from waiting where change in (select change from renames);  -- copies under the new name
-- The new name was in use before.
alter table renames add column merged integer not null default 0;
update renames set merged = exists (
    select 1 from labels where species = renames.new and change < renames.change
);
-- A genus or a higher taxon, with all above it: 'vulpes', ';mammalia;carnivora;canidae;vulpes;'.
create table lineages (taxon text primary key, lineage text not null);

-- Keywords do not say who wrote them, so they become machine labels. `label --from` recorded only
-- the last part of its path. It read keywords if that names an image that it labelled, or a folder
-- that holds them all. A package may hold its images too, but it has signatures or boxes.
create temporary table keyword_changes as
select id as change from changes where source = 'keywords'
union select change from labels
join changes on changes.id = change join images on images.id = image
where description glob '--from ?*' group by change
having min(
    instr(folder || '/' || file || '/', '/' || substr(description, 8) || '/')
    and not machine and boxes is null and not instr(coalesce(tags, ''), '"identified_by"')
);
update labels set machine = 1, model = 'keywords' where change in keyword_changes;
update waiting set machine = 1, model = 'keywords' where change in keyword_changes;
create temporary table keyword_images as select image from labels where change in keyword_changes;
update labels set machine = 1, model = 'keywords'
where derived and not machine and image in keyword_images and not exists (
    select 1 from labels as given join changes on changes.id = given.change
    where given.image = labels.image and not given.derived and not given.machine
    and undone_at is null
);
update labels set current = (change, machine) is (
    select change, machine from labels as own join changes on changes.id = change
    where own.image = labels.image and undone_at is null order by machine, change desc limit 1
) where image in keyword_images;
update facts set value = value + 1 where name = 'head_version' and changes();
drop table keyword_changes;
drop table keyword_images;
