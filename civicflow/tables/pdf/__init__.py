"""Tables and text in PDF files, which store only characters and lines at places on a page."""
