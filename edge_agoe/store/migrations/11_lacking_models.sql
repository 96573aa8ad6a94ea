-- A setting is empty where `init` was left to take the default. With no model there, it failed.
insert into facts select 'people_detector_declined', '1' from facts
where name = 'teacher_setting' and value like '%, ''none'', ''%'']';
with wanted (role) as (
    select 'detector' from facts where name = 'detector_setting' and value = ''
    union all
    select 'teacher' from facts
    where name = 'teacher_setting' and (value = '' or value like '['''', '''', ''none'', %')
    union all
    select 'people detector' from facts where name = 'teacher'
        and exists (select 1 from facts where name = 'detector')
        and not exists (select 1 from facts where name = 'people_detector_declined')
)
insert into facts
select 'lacking_models', json_group_object(
    role, 'The station goes on without a ' || role || ', so it may make more errors. '
    || 'The daemon fetches the default if the station needs it, as does `edge-agoe init`.'
)
from wanted where replace(role, ' ', '_') not in (select name from facts)
group by null;  -- so that there is no row if nothing lacks
