"""Every kind of fault with its forms, and the forms of harmless change."""

from rootcase.scenarios.injector import checks, edits, rows, values
from rootcase.scenarios.injector.site import Form

DRIFT, CHANGED_CHECK, OUTGROWN_CHECK, TWO = "drift", "changed_check", "outgrown_check", "two_at_once"

FORMS: dict[str, tuple[Form, ...]] = {
    "duplicates": (rows.exact_copies, rows.copies_under_new_ids, rows.fan_out, rows.overlapping_validity),
    "missing_rows": (rows.missing_period, rows.missing_segment, rows.stopped_feed, rows.lookup_gaps),
    "nulls": (values.null_values, values.null_keys),
    "model": (
        edits.added_filter,
        edits.join_type,
        edits.arithmetic,
        edits.join_key,
        edits.dropped_dedupe,
        edits.changed_filter,
    ),
    "schema": (values.renamed_column, values.json_key, values.retyped_column, values.dropped_column),
    "scale": (values.smaller_unit, values.flipped_sign, values.larger_unit),
    "clock": (values.shifted_hours, values.shifted_days),
    "category": (values.new_category, values.respelled_category),
    "key_format": (values.key_case, values.key_padding, values.key_type),
    "macro": (edits.changed_macro,),
    "seed": (edits.seed_value, edits.seed_row_removed, edits.seed_row_repeated),
    DRIFT: (rows.late_rows, rows.skipped_batch, rows.stale_values, rows.withdrawn_rows, rows.repeated_batch),
    CHANGED_CHECK: (checks.tightened_bound, checks.edited_query, checks.shortened_list),
    OUTGROWN_CHECK: (
        checks.outgrown_row_count,
        checks.outgrown_date,
        checks.outgrown_maximum,
        checks.outgrown_list,
    ),
}
KINDS = (*FORMS, TWO)
PAIRED = tuple(kind for kind in FORMS if kind not in (DRIFT, CHANGED_CHECK, OUTGROWN_CHECK))
"""The kinds from which two at once are drawn."""

# An oddity is drawn like a fault, and kept only if no check minds it.
ODDITIES: tuple[Form, ...] = (
    values.null_values,
    values.new_category,
    values.respelled_category,
    values.smaller_unit,
    values.shifted_hours,
    values.added_column,
    rows.exact_copies,
)
HARMLESS_EDITS: tuple[Form, ...] = (edits.extra_column, edits.synonym, edits.comment)
