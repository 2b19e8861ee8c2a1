<tileset name="stone" tilewidth="10" tileheight="10" tilecount="8" columns="4" objectalignment="topleft">
 <image source="absent.png" width="40" height="20"/>
 <tile id="1" type="bridge"><properties><property name="walkable" type="bool" value="true"/></properties></tile>
</tileset>
