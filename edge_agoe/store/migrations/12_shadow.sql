-- `trained` is now the first round that learned from the image, or 0.
update images set trained = coalesce((select min(id) from rounds), 1) where trained;
-- A round's draws follow from the seed and its number.
alter table rounds drop column random_state;
