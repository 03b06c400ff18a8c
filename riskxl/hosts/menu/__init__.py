"""The actions of Excel's ribbon and LibreOffice's menu. A host supplies dialogs and cell access."""
