<?xml version="1.0" encoding="UTF-8"?>
<components xmlns="http://openoffice.org/2010/uno-components">
  <component loader="com.sun.star.loader.Python" uri="./component.py">
    <implementation name="{{ service }}">
      <service name="{{ service }}"/>
      <service name="com.sun.star.sheet.AddIn"/>
    </implementation>
    <implementation name="{{ menu_service }}">
      <service name="{{ menu_service }}"/>
    </implementation>
  </component>
</components>
