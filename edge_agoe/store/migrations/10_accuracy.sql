-- Accuracy is about species. Counting the detector's `empty` but not its `animal` would bias it.
-- A label can check its first prediction. It is here so that one index counts a season.
alter table images add column checkable integer;
update images set checkable = (
    select not first_without_head and first_species not in ('unknown', 'animal')
    from predictions where image = images.id
);
create index checkable_images on images (event, checkable) where checkable;
create trigger predicted after insert on predictions begin
    update images set checkable =
        not new.first_without_head and new.first_species not in ('unknown', 'animal')
    where id = new.image;
end;
create trigger renamed after update of first_species on predictions begin
    update images set checkable =
        not new.first_without_head and new.first_species not in ('unknown', 'animal')
    where id = new.image;
end;
