{# Pay weeks start on Monday. #}
{% macro pay_week(day) -%}
    cast(date_trunc('week', {{ day }}) as date)
{%- endmacro %}
