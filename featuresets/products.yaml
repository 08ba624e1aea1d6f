# A shop's products. Rename fields to suit your index; `esltr check` finds those that it lacks.
features:
  name: {match: {name: "{{keywords}}"}}
  name_all_words: {match: {name: {query: "{{keywords}}", operator: and}}}
  name_most_words: {match: {name: {query: "{{keywords}}", minimum_should_match: "2<-1"}}}
  name_phrase: {match_phrase: {name: {query: "{{keywords}}", slop: 1}}}
  sku: {match: {sku: "{{keywords}}"}}
  brand: {match: {brand: "{{keywords}}"}}
  category: {match: {category: "{{keywords}}"}}
  description: {match: {description: "{{keywords}}"}}
  description_phrase: {match_phrase: {description: {query: "{{keywords}}", slop: 2}}}
  any_field_all_words:
    multi_match:
      query: "{{keywords}}"
      type: cross_fields
      operator: and
      fields: [name, brand, category, description]
  price: {function_score: {field_value_factor: {field: price, missing: 0}}}
  rating: {function_score: {field_value_factor: {field: rating, missing: 0}}}
  reviews: {function_score: {field_value_factor: {field: reviews, missing: 0}}}
  in_stock: {constant_score: {filter: {term: {in_stock: true}}}}
