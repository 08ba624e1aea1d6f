# Wiki articles, with the fields of MediaWiki's CirrusSearch. `esltr check` finds those that your index lacks.
features:
  title: {match: {title: "{{keywords}}"}}
  title_all_words: {match: {title: {query: "{{keywords}}", operator: and}}}
  title_phrase: {match_phrase: {title: "{{keywords}}"}}
  redirect: {match: {redirect.title: "{{keywords}}"}}
  heading: {match: {heading: "{{keywords}}"}}
  category: {match: {category: "{{keywords}}"}}
  opening_text: {match: {opening_text: "{{keywords}}"}}
  opening_text_phrase: {match_phrase: {opening_text: {query: "{{keywords}}", slop: 1}}}
  text: {match: {text: "{{keywords}}"}}
  text_phrase: {match_phrase: {text: {query: "{{keywords}}", slop: 1}}}
  auxiliary_text: {match: {auxiliary_text: "{{keywords}}"}}
  any_field_all_words:
    multi_match:
      query: "{{keywords}}"
      type: cross_fields
      operator: and
      fields: [title, redirect.title, heading, category, opening_text, text]
  incoming_links: {function_score: {field_value_factor: {field: incoming_links, missing: 0}}}
  popularity_score: {function_score: {field_value_factor: {field: popularity_score, missing: 0}}}
  text_bytes: {function_score: {field_value_factor: {field: text_bytes, missing: 0}}}
