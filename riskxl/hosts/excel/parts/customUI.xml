<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<customUI xmlns="http://schemas.microsoft.com/office/2009/07/customui">
  <ribbon><tabs><tab id="riskxlTab" label="riskxl">
  {% for group, items in menu.items() %}
    <group id="riskxl{{ group }}Group" label="{{ group }}">
    {% for item in items %}
      {% set is_submenu = item.actions | length > 1 %}
      {% if is_submenu %}
      <menu id="riskxl{{ item.label }}Menu" label="{{ item.label }}" size="large" imageMso="{{ item.icon }}">
      {% endif %}
      {% for name, action in item.actions.items() %}
      <button id="riskxl_{{ name }}" tag="{{ name }}" label="{{ action.label }}" screentip="{{ action.description }}" onAction="RiskxlRibbon.OnAction"{% if not is_submenu %} size="large" imageMso="{{ item.icon }}"{% endif %}/>
      {% endfor %}
      {% if is_submenu %}
      </menu>
      {% endif %}
    {% endfor %}
    {% if loop.last %}
      <button id="riskxlMend" label="Mend links" size="large" imageMso="EditLinks" onAction="RiskxlRibbon.OnMend" screentip="Point formulas saved on another machine at this riskxl"/>
    {% endif %}
    </group>
  {% endfor %}
  </tab></tabs></ribbon>
</customUI>
