<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <title>Watches of {{ study }}</title>
  <id>{{ site }}/studies/{{ study | urlencode }}/feed.atom</id>
  <link rel="self" href="{{ site }}/studies/{{ study | urlencode }}/feed.atom"/>
  <link href="{{ site }}/?study={{ study | urlencode }}"/>
  <author><name>civicflow</name></author>
  <updated>{{ updated.isoformat() }}</updated>
  {% for alert in alerts %}
  <entry>
    <title type="text">{{ alert.shown }}</title>
    <id>{{ site }}/alerts/{{ alert.id }}</id>
    <link href="{{ site }}/alerts/{{ alert.id }}"/>
    <category term="{{ alert.watch }}"/>
    <updated>{{ alert.created.isoformat() }}</updated>
    <summary type="text">Found by the watch {{ alert.watch }} in run {{ alert.run }}.</summary>
  </entry>
  {% endfor %}
</feed>
