-- `species` is the best guess. Where that is not sure enough, `rollup` is the answer.
alter table predictions add column rollup text;
alter table observations add column rollup text;
-- Of each species in its burst. For a labelled one, by heads that were fitted without it.
alter table predictions add column chances text;
update predictions set version = 0, chances = case first_species
    when 'unknown' then null when 'empty' then '{}' else json_object(first_species, first_confidence)
end;
update predictions set rollup = 'animal'
where species not in ('animal', 'empty', 'unknown', 'human', 'vehicle');
update observations set rollup = 'animal' where species not in ('animal', 'human', 'vehicle');
create table families (name text primary key, family text not null);

-- The answer that stood when a ranger first labelled a frame of its event.
alter table predictions add column checked_species text;
alter table predictions add column checked_rollup text;
update predictions set checked_species = first_species,
    checked_rollup = iif(first_species in ('animal', 'empty', 'unknown'), null, 'animal')
where image in (
    select id from images where event in (
        select event from labels join images on images.id = image where not machine
    )
);
update renames set before = json_insert(before, '$[#]', json_extract(before, '$[0]'));
drop trigger predicted;
drop trigger renamed;
alter table predictions drop column first_without_head;

-- The images that had come by the latest draw had one chance of being in the random sample.
insert into facts select 'sample_strata', json_array(max(id)) from images where drawn having count(*);
